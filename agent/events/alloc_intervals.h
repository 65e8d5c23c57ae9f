// How densely `--live` samples when no interval is given. A slow leak beside busy allocation would get a handful of
// samples at the plan's interval, so each class of allocation gets an equal part of a budget of samples.
#pragma once

#include <bit>

#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// Sizes within a factor of two go together, so that one caller fills few classes. Only the caller's place in
/// its page counts, which is the same in every run.
[[gnu::always_inline]] inline std::size_t allocation_class_of(Address caller, std::size_t size) noexcept {
  return (caller % kPage + std::countl_zero(size | 1U)) * store::kHashMultiplier >> (64 - kAllocationClassBits);
}

// Async-signal-safe.

/// How often to halve the plan's interval for the class's next sample. `time` is now.
[[nodiscard]] std::uint8_t halvings_of_interval(const Plan& plan, std::size_t allocation_class,
                                                std::uint64_t time) noexcept;
void count_in_class(std::size_t allocation_class, std::uint64_t weight) noexcept;
void reset_alloc_intervals() noexcept;

}  // namespace stacktap::agent
