// A table of the model that holds each distinct entry once.
#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

template <typename Entry, typename... KeyParts>
class Interned {
 public:
  /// The index of the entry with this key; `entry` is added if there is none.
  Index intern(std::tuple<KeyParts...> key, const Entry& entry) {
    const auto [position, added] = indexes_.try_emplace(std::move(key), static_cast<Index>(entries_.size()));
    if (added) entries_.push_back(entry);
    return position->second;
  }

  [[nodiscard]] bool contains(const std::tuple<KeyParts...>& key) const { return indexes_.contains(key); }
  Entry& operator[](Index index) { return entries_[index]; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::vector<Entry> take() && { return std::move(entries_); }

 private:
  std::vector<Entry> entries_;
  std::map<std::tuple<KeyParts...>, Index> indexes_;
};

}  // namespace stacktap::report
