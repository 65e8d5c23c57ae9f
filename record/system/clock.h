// Time, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include "core/store/store_file.h"

namespace stacktap {

inline constexpr std::uint64_t kMillisecond = 1'000'000;
inline constexpr std::uint64_t kSecond = 1000 * kMillisecond;

/// nullopt for the CPU clock of a process that is gone.
[[nodiscard]] inline std::optional<std::uint64_t> read_clock(clockid_t clock) noexcept {
  timespec time{};
  return clock_gettime(clock, &time) == 0 ? std::optional(store::nanoseconds_of(time)) : std::nullopt;
}

[[nodiscard]] inline std::uint64_t now() noexcept { return read_clock(CLOCK_MONOTONIC).value_or(0); }

[[nodiscard]] constexpr timespec timespec_of(std::uint64_t time) noexcept {
  return {static_cast<time_t>(time / kSecond), static_cast<long>(time % kSecond)};
}

inline void sleep_for(std::uint64_t time) noexcept {
  const timespec span = timespec_of(time);
  nanosleep(&span, nullptr);
}

[[nodiscard]] constexpr double seconds_of(std::uint64_t time) noexcept { return static_cast<double>(time) / kSecond; }

/// Does `work`, and returns when it may be done again if it is to take no more than a hundredth of a core.
template <class Work>
std::uint64_t within_budget(Work work) {
  const std::uint64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0);
  work();
  return now() + 100 * (read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0) - before);
}

}  // namespace stacktap
