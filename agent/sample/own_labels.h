// The sets of labels that this program has made. They outlast any profile, and a store gets those that a sample had.
#pragma once

#include "core/store/records.h"

namespace stacktap::agent {

struct LabelMemory {
  std::array<std::atomic<store::Id>, store::kLabelSets / 2> buckets;
  std::array<store::LabelRecord, store::kLabelSets> records;
  std::atomic<store::Id> taken;

  [[nodiscard]] store::InternTable<store::LabelRecord> table() noexcept { return {buckets, records, taken}; }
};

/// Mapped for the first set, since `mlockall` holds even untouched pages against a program's limit.
inline constinit std::atomic<LabelMemory*> label_memory = nullptr;

/// Null unless this process has made that set.
[[nodiscard]] inline const store::LabelRecord* own_labels(store::Id id) noexcept {
  LabelMemory* memory = id != store::kNoId ? label_memory.load(std::memory_order_acquire) : nullptr;
  return memory != nullptr && id < memory->table().end() ? memory->table().at(id) : nullptr;
}

}  // namespace stacktap::agent
