#include "agent/sample/tick_audit.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace stacktap::agent {
namespace {

/// Whatever its period, a loop is back within 1/33 of a turn after at most this many ticks (Dirichlet's theorem).
constexpr unsigned kLongestLag = 32;
/// Each tick that a thread misses hides a loop's repetition from the pairs of ticks around it.
constexpr std::uint64_t kMostMissedTicks = 4;
constexpr std::uint32_t kFewestClockSamples = 96;

/// Ticks are walked only in an audit, so these waits keep its cost from threads that cannot pass.
constexpr std::uint32_t kWaitAfterMissedTicks = 64;
/// It doubles with each failure, so that a loop which is barely noticed does not pass by trying often.
constexpr std::uint32_t kWaitAfterFailure = 1024;
constexpr std::uint32_t kMostDoublings = 6;

/// An audit ends its hold when more than one tick in five is in new code, and after 9 ticks if all are.
constexpr std::uint32_t kSurpriseOfNewCode = 4;
constexpr std::uint32_t kMostSurprise = 32;

/// Whether a count is above another by more than the root of `limit` standard deviations.
constexpr bool is_far_above(std::uint64_t count, std::uint64_t other, std::uint64_t variance,
                            std::uint64_t limit) noexcept {
  return count > other && (count - other) * (count - other) > limit * variance;
}

}  // namespace

// A bit is flipped and not set, so that frames which are always there hide no others. The hash differs by audit.
TickAudit::Places TickAudit::places_of(const Stack& stack) const noexcept {
  Places places{};
  const auto flip = [&](std::uint64_t code) {
    const std::uint64_t place = store::mix(store::mix(start_, code), 0) >> 32U & (kPlaces - 1);
    places[place / 64] ^= std::uint64_t{1} << place % 64;
  };
  for (const store::Id caller : stack.callers) flip(caller);
  // About the sizes of a small loop, a function, and a group of them.
  for (const unsigned bits : {5U, 8U, 12U}) flip(stack.pc >> bits | std::uint64_t{bits} << 56U);
  return places;
}

void TickAudit::note_variation(const Places& places) noexcept {
  for (std::size_t word = 0; word < places.size(); ++word) varying_[word] |= places[word] ^ history_[0][word];
}

bool TickAudit::wants_tick() noexcept {
  if (wait_ == 0) return true;
  --wait_;
  return false;
}

bool TickAudit::add_tick(const Tick& tick, Intervals intervals) noexcept {
  if (ticks_ == 0) {
    start_ = tick.time;
    kernel_ticks_ = clock_samples_ = surprise_ = 0;
    varying_ = {};
    clock_differences_ = {};
  } else if (tick.time - start_ > (ticks_ + kMostMissedTicks) * intervals.tick + intervals.tick / 2) {
    ticks_ = 0;
    wait_ = kWaitAfterMissedTicks;
    return false;
  }
  history_[ticks_] = places_of(tick.stack);
  note_variation(history_[ticks_]);
  kernel_ticks_ += tick.in_kernel ? 1 : 0;
  if (++ticks_ < kTicks) return false;

  ticks_ = 0;
  if (passes(intervals)) {
    failures_ -= std::min(failures_, 1U);
    return true;
  }
  wait_ = kWaitAfterFailure << failures_;
  failures_ = std::min(failures_ + 1, kMostDoublings);
  return false;
}

void TickAudit::add_clock_sample(const Stack& stack) noexcept {
  if (ticks_ == 0) return;
  ++clock_samples_;
  const Places places = places_of(stack);
  note_variation(places);
  for (std::size_t word = 0; word < places.size(); ++word) {
    for (std::uint64_t rest = places[word] ^ history_[ticks_ - 1][word]; rest != 0; rest &= rest - 1) {
      ++clock_differences_[word * 64 + static_cast<std::size_t>(std::countr_zero(rest))];
    }
  }
}

/// At the lag that has the fewest, and scaled to as many pairs as there are clock samples.
std::uint32_t TickAudit::fewest_tick_differences(std::size_t place) const noexcept {
  std::array<std::uint64_t, kTicks / 64> seen{};
  for (std::size_t tick = 0; tick < kTicks; ++tick) {
    seen[tick / 64] |= (history_[tick][place / 64] >> place % 64 & 1U) << tick % 64;
  }
  std::uint32_t fewest = std::numeric_limits<std::uint32_t>::max();
  for (unsigned lag = 1; lag <= kLongestLag; ++lag) {
    int differences = std::popcount((seen[0] ^ seen[0] << lag) >> lag);
    for (std::size_t word = 1; word < seen.size(); ++word) {
      differences += std::popcount(seen[word] ^ (seen[word] << lag | seen[word - 1] >> (64 - lag)));
    }
    fewest = std::min(fewest, static_cast<std::uint32_t>(differences) * clock_samples_ / (kTicks - lag));
  }
  return fewest;
}

bool TickAudit::passes(Intervals intervals) const noexcept {
  if (clock_samples_ < kFewestClockSamples) return false;
  // The more places vary, the further the oddest of them strays by chance.
  unsigned varying = 0;
  for (const std::uint64_t word : varying_) varying += static_cast<unsigned>(std::popcount(word));
  const std::uint64_t limit = 1 + static_cast<std::uint64_t>(std::bit_width(varying));

  // The samples that the clocks did not take fell in the kernel. Ticks must have found as much there.
  const std::uint64_t due = kTicks * intervals.tick / intervals.clock;
  const std::uint64_t by_clocks = due - std::min<std::uint64_t>(due, clock_samples_);
  const std::uint64_t by_ticks = kernel_ticks_ * intervals.tick / intervals.clock;
  if (is_far_above(std::max(by_clocks, by_ticks), std::min(by_clocks, by_ticks), by_clocks + by_ticks + 2, limit)) {
    return false;
  }

  for (std::size_t place = 0; place < kPlaces; ++place) {
    const std::uint64_t of_clocks = clock_differences_[place];
    if (of_clocks <= limit) continue;
    // The least of many lags is low by chance, so it counts for more of the variance.
    const std::uint64_t of_ticks = fewest_tick_differences(place);
    if (is_far_above(of_clocks, of_ticks, of_clocks + 3 * of_ticks, limit)) return false;
  }
  return true;
}

bool TickAudit::still_holds(const Stack& stack) noexcept {
  const Places places = places_of(stack);
  std::uint64_t unseen = 0;
  for (std::size_t word = 0; word < places.size(); ++word) {
    unseen |= (places[word] ^ history_[0][word]) & ~varying_[word];
  }
  surprise_ = unseen != 0 ? surprise_ + kSurpriseOfNewCode : surprise_ - std::min(surprise_, 1U);
  return surprise_ <= kMostSurprise;
}

}  // namespace stacktap::agent
