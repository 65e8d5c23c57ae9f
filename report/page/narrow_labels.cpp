#include "report/page/narrow_labels.h"

#include <fmt/core.h>

#include "report/text/layout.h"
#include "report/text/short_name.h"

namespace stacktap::report::page {
namespace {

/// Less the `<...>`, `(int)` or ` (util.c:1)` with which `name` ends.
std::string_view without_closing_brackets(std::string_view name) {
  while ((name.ends_with(')') && !name.ends_with("operator()")) || name.ends_with('>')) {
    const std::size_t open = name.rfind(name.back() == ')' ? '(' : '<');
    if (open == 0 || open == std::string_view::npos) break;
    name = name.substr(0, name[open - 1] == ' ' ? open - 1 : open);
  }
  return name;
}

}  // namespace

std::string_view first_characters(std::string_view text, std::size_t count) {
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; };
  std::size_t end = 0;
  while (end < text.size() && (continues(text[end]) || count-- > 0)) ++end;
  return text.substr(0, end);
}

std::vector<std::string> narrow_labels(std::string_view terse) {
  std::vector<std::string> labels = {std::string(terse)};
  const auto add = [&](std::string_view label) {
    if (!label.empty() && label.size() < labels.back().size()) labels.emplace_back(label);
  };
  if (const std::size_t offset = terse.rfind("+0x"); offset != std::string_view::npos) {
    add(terse.substr(offset));
    return labels;
  }
  if (terse.starts_with(kEllipsis)) terse.remove_prefix(kEllipsis.size());
  const std::string_view bare = without_closing_brackets(terse);
  std::vector<std::size_t> starts = scope_starts(bare);
  starts.insert(starts.begin(), 0);
  const std::size_t own = starts.back();
  const bool has_brackets = bare.size() < terse.size();
  for (const std::size_t start : starts) {
    if (start != own || has_brackets) add(terse.substr(start));
  }
  if (starts.size() > 1 && !has_brackets) {
    constexpr std::size_t kKeptOfClass = 3;
    const std::size_t separator = own - (bare[own - 1] == ':' ? 2 : 1);
    const std::size_t start = starts[starts.size() - 2];
    const std::string_view scope = bare.substr(start, separator - start);
    if (scope.size() > kKeptOfClass + 1) {
      labels.push_back(fmt::format("{}…{}", first_characters(scope, kKeptOfClass), bare.substr(separator)));
    }
  }
  add(bare.substr(own));
  return labels;
}

}  // namespace stacktap::report::page
