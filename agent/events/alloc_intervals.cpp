#include "agent/events/alloc_intervals.h"

#include "agent/events/live_blocks.h"

namespace stacktap::agent {
namespace {

constexpr std::uint64_t kShortestInterval = 1024;
/// The budget grows by a sample in this many nanoseconds. A sample and its free take about 4,000.
constexpr std::uint64_t kTimePerSample = 250'000;
constexpr std::uint64_t kFirstBudget = 64;
/// From here on, the samples grow with the logarithm of the bytes, until the plan's interval is the shorter.
constexpr std::uint64_t kLargestBudget = 40'000;
/// A quarter of the buckets, so that most frees still pass with one load.
constexpr std::uint64_t kMostLiveSamples = (1U << kLiveBucketBits) / 4;
/// A class with fewer takes no part of the budget from the others.
constexpr std::uint64_t kSamplesOfBusyClass = 64;

struct ClassTally {
  std::atomic<std::uint64_t> bytes;
  std::atomic<std::uint64_t> samples;
};

constinit std::array<ClassTally, kAllocationClasses> tallies{};
constinit std::atomic<std::uint64_t> busy_classes = 0;
constinit std::atomic<std::uint64_t> budget_start = 0;

}  // namespace

std::uint8_t halvings_of_interval(const Plan& plan, std::size_t allocation_class, std::uint64_t time) noexcept {
  if (!plan.adapts_alloc_interval) return 0;
  const std::uint64_t elapsed = time - std::min(time, budget_start.load());
  const std::uint64_t budget = std::min(kFirstBudget + elapsed / kTimePerSample, kLargestBudget);
  const std::uint64_t alone =
      std::max(tallies[allocation_class].bytes / budget, live_bytes[allocation_class] / kMostLiveSamples);
  const std::uint64_t shortest = std::max(kShortestInterval, alone * std::max<std::uint64_t>(busy_classes, 1));
  return static_cast<std::uint8_t>(std::bit_width(plan.interval(Event::alloc) / shortest / 2));
}

void count_in_class(std::size_t allocation_class, std::uint64_t weight) noexcept {
  tallies[allocation_class].bytes += weight;
  if (++tallies[allocation_class].samples == kSamplesOfBusyClass) ++busy_classes;
}

void reset_alloc_intervals() noexcept {
  for (ClassTally& tally : tallies) tally.bytes = tally.samples = 0;
  busy_classes = 0;
  budget_start = monotonic_now();
}

}  // namespace stacktap::agent
