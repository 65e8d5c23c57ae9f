// Numbers distinct pieces of text.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// An importer looks up every frame that it reads, so this is an open-addressed table over one block of text.
class StringTable {
 public:
  /// The number of `text`, counting from 0 in order of first sight, and whether this is that sight.
  std::pair<Index, bool> intern(std::string_view text) {
    const std::uint32_t hash = hash_of(text);
    Slot& slot = slot_for(hash, text);
    if (slot.index != kNone) return {slot.index, false};
    const Index added = size();
    slot = {hash, added};
    letters_.append(text);
    ends_.push_back(letters_.size());
    if (ends_.size() * 2 > slots_.size()) grow();
    return {added, true};
  }

  Index add(std::string_view text) { return intern(text).first; }

  [[nodiscard]] std::vector<std::string> strings() const {
    std::vector<std::string> all;
    all.reserve(size());
    for (Index index = 0; index < size(); ++index) all.emplace_back((*this)[index]);
    return all;
  }

  [[nodiscard]] bool contains(std::string_view text) { return slot_for(hash_of(text), text).index != kNone; }
  [[nodiscard]] std::string_view operator[](Index index) const {
    return {letters_.data() + ends_[index], ends_[index + 1] - ends_[index]};
  }
  [[nodiscard]] Index size() const { return static_cast<Index>(ends_.size() - 1); }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    Index index = kNone;
  };

  static std::uint32_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

  Slot& slot_for(std::uint32_t hash, std::string_view text) {
    for (std::size_t position = hash;; ++position) {
      Slot& slot = slots_[position & (slots_.size() - 1)];
      if (slot.index == kNone || (slot.hash == hash && (*this)[slot.index] == text)) return slot;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 4))) {
      if (slot.index != kNone) slot_for(slot.hash, (*this)[slot.index]) = slot;
    }
  }

  std::string letters_;
  std::vector<std::size_t> ends_ = {0};
  std::vector<Slot> slots_ = std::vector<Slot>(64);  ///< Its size is a power of two.
};

}  // namespace stacktap::report
