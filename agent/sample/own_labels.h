// The sets of labels that this program has made. They outlast any profile, and a store gets those that a sample had.
#pragma once

#include "stacktap/store/records.h"

namespace stacktap::agent {

struct LabelMemory {
  std::array<std::atomic<store::Id>, store::kLabelSets / 2> buckets;
  std::array<store::LabelRecord, store::kLabelSets> records;
  std::atomic<store::Id> taken;
};
inline constinit LabelMemory label_memory{};

inline constexpr store::InternTable<store::LabelRecord> own_labels{label_memory.buckets, label_memory.records,
                                                                   label_memory.taken};

}  // namespace stacktap::agent
