#include "report/views/overview/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"

namespace stacktap::report::overview {

std::size_t widest(const Lines& cells) {
  std::size_t width = 0;
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  return width;
}

Lines name_with_lines(const Material& material, const FunctionNames& names, const std::vector<FunctionAt>& functions,
                      std::size_t width) {
  constexpr std::size_t kNarrowestColumn = 16;
  width = std::max(width, kNarrowestColumn);
  Lines column{"function"};
  for (const auto& [function, line, lead] : functions) {
    const std::string place = clip_middle(printable(brief_place(material.request.profile, line)), width / 2);
    const std::string name = short_name(printable(names.shown(function)), width - lead.size() - place.size() - 1);
    column.push_back(fmt::format("{}{}{}{}", lead, name, place.empty() ? "" : " ", place));
  }
  return column;
}

Lines align(const std::vector<Lines>& columns, std::size_t numbers) {
  constexpr std::size_t kShareWidth = std::string_view("100.0%").size();
  Lines lines(columns.front().size());
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const std::size_t width = std::max(widest(columns[column]), column == 0 ? kShareWidth : 0);
    for (std::size_t row = 0; row < lines.size() && width > 0; ++row) {
      const std::string& cell = columns[column][row];
      lines[row] += column < numbers ? fmt::format("{:>{}}  ", cell, width) : fmt::format("{:<{}}  ", cell, width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

}  // namespace stacktap::report::overview
