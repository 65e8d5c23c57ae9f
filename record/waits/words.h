// Reads the tables of /proc.
#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/options/values.h"

namespace stacktap {

using Words = std::vector<std::string_view>;

/// Calls `use` with the words of each line.
template <class Use>
void for_each_line(std::string_view text, Use use) {
  constexpr std::string_view kBlank = " \t";
  for (Words words; !text.empty(); words.clear()) {
    const std::string_view line = take_item(text, '\n');
    for (std::size_t at = 0; (at = line.find_first_not_of(kBlank, at)) != line.npos; at += words.back().size())
      words.push_back(line.substr(at, line.find_first_of(kBlank, at) - at));
    use(words);
  }
}

/// The number that `word` starts with, or 0.
[[nodiscard]] inline std::uint64_t number_in(std::string_view word, int base = 10) {
  std::uint64_t number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number, base);
  return number;
}

}  // namespace stacktap
