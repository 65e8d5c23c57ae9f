// Weight added up by some key.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace stacktap::report {

template <class Key>
using Weights = std::map<Key, std::uint64_t>;

template <class Key>
[[nodiscard]] std::uint64_t sum_of(const Weights<Key>& weights) {
  std::uint64_t sum = 0;
  for (const auto& [key, weight] : weights) sum += weight;
  return sum;
}

/// Ties go by key.
template <class Key>
[[nodiscard]] std::vector<std::pair<Key, std::uint64_t>> heaviest_first(const Weights<Key>& weights) {
  std::vector<std::pair<Key, std::uint64_t>> sorted(weights.begin(), weights.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  return sorted;
}

template <class Key>
[[nodiscard]] Key heaviest_or(const Weights<Key>& weights, const Key& none) {
  const auto lighter = [](const auto& a, const auto& b) { return a.second < b.second; };
  return weights.empty() ? none : std::max_element(weights.begin(), weights.end(), lighter)->first;
}

}  // namespace stacktap::report
