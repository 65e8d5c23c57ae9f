// Finds out whether the kernel's ticks alone see a thread as its perf clocks do, whose periods are random.
//
// For each place in the code, it counts how often a clock's sample differs from the tick before it, and how often a
// tick differs from an earlier tick. A loop with a steady period repeats itself after some number of ticks, so at that
// distance ticks differ far less. Work with no such period shows no such distance.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/store/records.h"

namespace stacktap::agent {

/// One thread's. Async-signal-safe. Zeroed memory is valid, and no more of it is touched than an audit has reached.
class TickAudit {
 public:
  /// The length of an audit. A loop's part of 5% has then had about 13 samples, enough to tell that ticks miss it.
  static constexpr std::uint32_t kTicks = 256;

  struct Stack {
    std::uint64_t pc = 0;
    std::span<const store::Id> callers;
  };
  struct Tick {
    Stack stack;
    bool in_kernel = false;  ///< Where the clocks take no samples.
    std::uint64_t time = 0;  ///< CLOCK_MONOTONIC.
  };
  struct Intervals {
    std::uint64_t tick;
    std::uint64_t clock;  ///< The mean.
  };

  /// For a new thread or profile.
  void reset() noexcept { ticks_ = wait_ = failures_ = 0; }

  // While the clocks run.

  /// Call it once for each tick, and then `add_tick` if it is true. It is false for a while after a failure.
  [[nodiscard]] bool wants_tick() noexcept;
  /// Returns whether this tick ends an audit that has passed. Only a thread that runs all the time can pass.
  [[nodiscard]] bool add_tick(const Tick& tick, Intervals intervals) noexcept;
  void add_clock_sample(const Stack& stack) noexcept;

  /// For each tick after a pass. False once the thread has moved on to code that the audit did not see.
  [[nodiscard]] bool still_holds(const Stack& stack) noexcept;

 private:
  static constexpr std::size_t kPlaces = 256;
  /// A bit for each place, which stands for all the code that hashes to it.
  using Places = std::array<std::uint64_t, kPlaces / 64>;

  [[nodiscard]] Places places_of(const Stack& stack) const noexcept;
  void note_variation(const Places& places) noexcept;
  [[nodiscard]] std::uint32_t fewest_tick_differences(std::size_t place) const noexcept;
  [[nodiscard]] bool passes(Intervals intervals) const noexcept;

  std::uint32_t ticks_;
  std::uint32_t kernel_ticks_;
  std::uint32_t clock_samples_;
  std::uint32_t wait_;      ///< Ticks until the next audit.
  std::uint32_t failures_;  ///< Less the passes since.
  std::uint32_t surprise_;  ///< Rises with each tick in code that the audit did not see, and falls with the others.
  std::uint64_t start_;
  Places varying_;  ///< Those in which some sample differed from the first tick.
  std::array<std::uint16_t, kPlaces> clock_differences_;
  std::array<Places, kTicks> history_;
};

}  // namespace stacktap::agent
