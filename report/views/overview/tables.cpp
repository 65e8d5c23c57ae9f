#include "report/views/overview/tables.h"

#include <fmt/core.h>

#include <algorithm>

namespace stacktap::report::overview {

std::size_t widest(const Lines& cells) {
  std::size_t width = 0;
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  return width;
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
