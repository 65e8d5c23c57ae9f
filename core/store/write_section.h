// How the recorder knows that no thread still adds to a part that it has closed.
#pragma once

#include "core/store/records.h"

namespace stacktap::store {

/// Make one before reading the store's current part, and keep it until all is added. Only a slot's own thread may,
/// and sections may nest. With a null slot it does nothing. Async-signal-safe.
class WriteSection {
 public:
  explicit WriteSection(ThreadSlot* slot) noexcept
      : count_(slot != nullptr ? slot->write_sections.load(std::memory_order_relaxed) : 0),
        slot_(is_writing(count_) ? nullptr : slot) {
    // Sequentially consistent: either the recorder sees this, or this thread sees the new part.
    if (slot_ != nullptr) slot_->write_sections.store(count_ + 1);
  }
  ~WriteSection() {
    if (slot_ != nullptr) slot_->write_sections.store(count_ + 2, std::memory_order_release);
  }
  WriteSection(const WriteSection&) = delete;
  WriteSection& operator=(const WriteSection&) = delete;

  /// `count` is a value of `ThreadSlot::write_sections`.
  [[nodiscard]] static constexpr bool is_writing(std::uint32_t count) noexcept { return count % 2 != 0; }

 private:
  std::uint32_t count_;
  ThreadSlot* slot_;
};

}  // namespace stacktap::store
