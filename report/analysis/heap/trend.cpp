#include "report/analysis/heap/trend.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace stacktap::report {
namespace {

constexpr std::size_t kEighth = kLevelSteps / 8;
constexpr std::size_t kQuarter = kLevelSteps / 4;
constexpr std::size_t kHalf = kLevelSteps / 2;

/// The least-squares line through the levels from one step on.
struct Fit {
  double slope = 0;     ///< Bytes a step.
  double variance = 0;  ///< Of the levels around it.

  Fit(const Levels& all, std::size_t first) {
    const auto levels = std::span(all).subspan(first);
    const auto count = static_cast<double>(levels.size());
    const double mean = std::accumulate(levels.begin(), levels.end(), 0.0) / count;
    const double spread = count * (count * count - 1) / 12;
    double offset = -(count - 1) / 2;
    for (const double level : levels) {
      slope += (level - mean) * offset++ / spread;
      variance += (level - mean) * (level - mean) / count;
    }
    variance = std::max(variance - slope * slope * spread / count, 0.0);
  }
};

struct BlockSum {
  double bytes = 0;
  double samples = 0;
  double variance = 0;  ///< Of `bytes`, if each sample is a chance event.
};

/// The blocks from the first one's allocation to the end. Times are given as steps of that span.
class BlockSet {
 public:
  BlockSet(std::span<const Lifetime> lifetimes, std::int64_t start, std::int64_t end)
      : lifetimes_(lifetimes), start_(start), end_(end), levels_(levels_of(lifetimes, start, end)) {}

  /// The lowest level of each eighth is compared, so that bursts of short-lived blocks do not count.
  [[nodiscard]] bool rises() const {
    constexpr double kDeviations = 4;
    constexpr std::size_t kFrom = 3 * kEighth;
    const BlockSum replaced = sum([&](const Lifetime& block) {
      return block.born <= time_of(kFrom) && block.freed > time_of(kHalf) && block.freed <= end_;
    });
    const double noise = std::sqrt(2 * (replaced.variance + Fit(levels_, kHalf).variance));
    return floor(3) < floor(5) && floor(5) < floor(7) && floor(7) - floor(3) > kDeviations * noise;
  }

  /// Blocks that live for less than half the time have reached their level by then, so only these can hide a cache.
  [[nodiscard]] bool frees_old_blocks() const {
    constexpr double kLeastShareOfOld = 0.05;
    constexpr double kLeastShareOfRise = 0.02;
    const auto is_old = [&](const Lifetime& block) {
      return block.born <= time_of(kQuarter) && block.freed > time_of(3 * kQuarter);
    };
    const double freed = sum([&](const Lifetime& block) { return is_old(block) && block.freed <= end_; }).bytes;
    return freed > kLeastShareOfOld * sum(is_old).bytes && freed > kLeastShareOfRise * (floor(7) - floor(3));
  }

  [[nodiscard]] bool frees_blocks() const {
    constexpr double kLeastShare = 0.1;
    const auto goes_late = [&](const Lifetime& block) { return block.freed > time_of(kHalf) && block.freed <= end_; };
    return sum(goes_late).bytes > kLeastShare * levels_.back();
  }

  /// As a cache does whose misses grow rare.
  [[nodiscard]] bool slows() const {
    constexpr double kDeviations = 3;
    const auto gain = [&](std::size_t quarter) {
      return levels_[(quarter + 1) * kQuarter] - levels_[quarter * kQuarter];
    };
    const double noise = std::sqrt(kept(kQuarter, kHalf).variance + kept(3 * kQuarter, kLevelSteps).variance);
    return gain(1) - gain(3) > kDeviations * noise && gain(3) < 0.6 * gain(1) && gain(3) < 0.85 * gain(2);
  }

  /// Whether the time since it last kept a block is long, also against its earlier pauses.
  [[nodiscard]] bool has_stopped() const {
    std::vector<std::int64_t> births{time_of(kQuarter)};
    for (const Lifetime& block : lifetimes_) {
      if (block.freed > end_ && block.born > births.front()) births.push_back(block.born);
    }
    std::ranges::sort(births);
    std::int64_t longest = (end_ - start_) / 20;
    for (std::size_t next = 1; next < births.size(); ++next)
      longest = std::max(longest, births[next] - births[next - 1]);
    return (end_ - births.back()) / 2 > longest;
  }

  /// That of the second half, or of nearly the whole where that is the same within the noise.
  [[nodiscard]] double bytes_per_second() const {
    const double late = Fit(levels_, kHalf).slope;
    const double whole = Fit(levels_, kEighth / 2).slope;
    const double noise = late / std::sqrt(std::max(kept(kHalf, kLevelSteps).samples, 1.0));
    const double slope = std::abs(whole - late) < 1.5 * noise ? whole : late;
    return slope * kLevelSteps * 1e9 / static_cast<double>(end_ - start_);
  }

  [[nodiscard]] double samples_since(std::size_t step) const {
    return sum([&](const Lifetime& block) { return block.born > time_of(step); }).samples;
  }

 private:
  [[nodiscard]] std::int64_t time_of(std::size_t step) const {
    return start_ + (end_ - start_) / static_cast<std::int64_t>(kLevelSteps) * static_cast<std::int64_t>(step);
  }

  [[nodiscard]] double floor(std::size_t eighth) const {
    return std::ranges::min(std::span(levels_).subspan(eighth * kEighth, kEighth + 1));
  }

  template <class Wanted>
  [[nodiscard]] BlockSum sum(Wanted wanted) const {
    BlockSum all;
    for (const Lifetime& block : lifetimes_) {
      if (!wanted(block)) continue;
      const auto bytes = static_cast<double>(block.bytes);
      const auto samples = static_cast<double>(block.samples);
      all = {all.bytes + bytes, all.samples + samples, all.variance + bytes * bytes / samples};
    }
    return all;
  }

  /// Allocated between two steps, and never freed.
  [[nodiscard]] BlockSum kept(std::size_t from, std::size_t to) const {
    return sum([&](const Lifetime& block) {
      return block.freed > end_ && block.born > time_of(from) && block.born <= time_of(to);
    });
  }

  std::span<const Lifetime> lifetimes_;
  std::int64_t start_;
  std::int64_t end_;
  Levels levels_;
};

}  // namespace

Levels levels_of(std::span<const Lifetime> lifetimes, std::int64_t from, std::int64_t to) {
  std::array<std::int64_t, kLevelSteps + 2> changes{};
  const auto first_step_from = [&](std::int64_t time) -> std::size_t {
    if (time <= from || time > to) return time <= from ? 0 : kLevelSteps + 1;
    const double part = static_cast<double>(time - from) / static_cast<double>(to - from);
    return static_cast<std::size_t>(std::ceil(part * kLevelSteps));
  };
  for (const Lifetime& lifetime : lifetimes) {
    changes[first_step_from(lifetime.born)] += static_cast<std::int64_t>(lifetime.bytes);
    changes[first_step_from(lifetime.freed)] -= static_cast<std::int64_t>(lifetime.bytes);
  }
  Levels levels{};
  std::int64_t level = 0;
  for (std::size_t step = 0; step < levels.size(); ++step) levels[step] = static_cast<double>(level += changes[step]);
  return levels;
}

std::string_view key_of(Trend trend) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"grows", "unconfirmed", "replaces", "levels_off", "turns_over", "steady", "unknown"});
  return kKeys.at(static_cast<std::size_t>(trend));
}

Course judge_course(std::span<const Lifetime> lifetimes, std::int64_t end) {
  constexpr std::int64_t kLeastTime = 900'000'000;  // A period of a second is judged.
  constexpr double kFewestSamples = 5;
  std::int64_t start = end;
  for (const Lifetime& lifetime : lifetimes) start = std::clamp<std::int64_t>(lifetime.born, 0, start);
  if (end - start < std::max(kLeastTime, end / 4)) return {};

  const BlockSet blocks(lifetimes, start, end);
  if (!blocks.rises()) {
    if (blocks.frees_blocks()) return {Trend::turns_over};
    if (blocks.samples_since(kHalf) == 0) return {Trend::steady};
    return {blocks.has_stopped() || blocks.slows() ? Trend::levels_off : Trend::unknown};
  }
  if (blocks.frees_old_blocks()) return {Trend::turns_over};
  if (blocks.has_stopped() || blocks.slows()) return {blocks.frees_blocks() ? Trend::turns_over : Trend::levels_off};
  const double rate = blocks.bytes_per_second();
  return blocks.samples_since(0) >= kFewestSamples && rate > 0 ? Course{Trend::grows, rate} : Course();
}

}  // namespace stacktap::report
