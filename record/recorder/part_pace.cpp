#include "record/recorder/part_pace.h"

#include "record/system/clock.h"

namespace stacktap {
namespace {

std::uint64_t timed_samples(const store::Store& store) {
  std::uint64_t count = 0;
  for (std::uint32_t ring = 0; ring < store.settings().timeline_rings; ++ring) count += store.timeline(ring).written();
  return count;
}

}  // namespace

void PartPace::begin_part(const store::Store& part) {
  room_ = TableRoom(part);
  began_ = now();
  earlier_samples_ = timed_samples(part);
}

bool PartPace::is_due(const store::Store& part, bool has_file, std::size_t unnamed) const {
  constexpr std::size_t kMostUnnamed = 128;  // Each takes up to 2 MB. Past this, the tables fill.
  constexpr std::size_t kMostUnnamedForTime = 4;
  constexpr std::uint64_t kMostTimedSamples = 1U << 18U;
  constexpr std::uint64_t kLongestWithoutFile = 60 * kSecond;
  constexpr std::uint64_t kShortest = 50 * kMillisecond;  // Or a tiny table would keep the recorder busy.
  if (unnamed >= kMostUnnamed || now() < began_ + kShortest) return false;
  if (room_.is_short(part) || timed_samples(part) - earlier_samples_ > kMostTimedSamples) return true;
  // A kill loses the current part, and each part repeats its stacks in the file.
  const std::uint64_t longest =
      has_file ? std::clamp((began_ - part.settings().start_time) / 8, 2 * kSecond, 5 * kSecond) : kLongestWithoutFile;
  return unnamed < kMostUnnamedForTime && now() >= began_ + longest;
}

}  // namespace stacktap
