// What outlasts a period. `from` and `to` are views of one store, at a period and at the next.
#pragma once

#include <vector>

#include "core/store/store.h"

namespace stacktap {

struct LiveAmount {
  store::Account account;
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
};

/// What was allocated, in this period or before, and not freed.
[[nodiscard]] std::vector<LiveAmount> live_amounts(const store::Store& store);

/// Leaf first. Unlike the id of a stack, they mean the same in every period.
[[nodiscard]] std::vector<store::Id> locations_of(const store::Store& store, store::Id stack);

[[nodiscard]] store::InternedStack carry_stack(const store::Store& from, const store::Store& to,
                                               store::InternedStack stack);

void carry_live_blocks(const store::Store& from, const store::Store& to);

}  // namespace stacktap
