// Finds the word that a typo was meant to be.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace stacktap {

/// How many letters must be added, dropped, changed or swapped with a neighbour to turn `a` into `b`. Case counts for
/// nothing, and only the first 63 letters do.
[[nodiscard]] constexpr std::size_t edit_distance(std::string_view a, std::string_view b) noexcept {
  constexpr std::size_t kLongest = 63;
  a = a.substr(0, kLongest);
  b = b.substr(0, kLongest);
  const auto same = [&](std::size_t i, std::size_t j) {
    const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
    return lower(a[i - 1]) == lower(b[j - 1]);
  };
  std::array<std::array<std::size_t, kLongest + 1>, 3> rows{};  // Only the last three are needed.
  for (std::size_t i = 0; i <= a.size(); ++i) {
    auto& row = rows[i % 3];
    const auto& above = rows[(i + 2) % 3];
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        row[j] = i + j;
        continue;
      }
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], rows[(i + 1) % 3][j - 2] + 1);
    }
  }
  return rows[a.size() % 3][b.size()];
}

/// The one of `words` that is nearest to `typed`, or that begins with it; empty if none is near. It points into
/// `words`.
template <class Words>
[[nodiscard]] constexpr std::string_view nearest_word(std::string_view typed, const Words& words) noexcept {
  const std::size_t most_edits = std::min<std::size_t>((typed.size() + 1) / 3, 3);
  std::string_view nearest;
  std::size_t least = most_edits + 2;
  for (const std::string_view word : words) {
    std::size_t edits = edit_distance(typed, word);
    if (edits > most_edits) edits = most_edits + (typed.size() >= 3 && word.starts_with(typed) ? 1 : 2);
    if (edits >= least) continue;
    least = edits;
    nearest = word;
  }
  return nearest;
}

}  // namespace stacktap
