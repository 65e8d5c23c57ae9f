#include "record/sources/spans/hit_budget.h"

#include <algorithm>

#include "record/system/clock.h"

namespace stacktap {
namespace {

constexpr double kPromisedShare = 0.02;
/// A thread may always serve requests of a millisecond with every one timed.
constexpr double kLeastHitsPerSecond = 2400;
/// What a hot function costs. It is half of the promise, since a hit costs more among cold caches than in the probe.
constexpr double kShareWhenHot = 0.01;
/// A first burst may cost this much. Later ones are short, so that the watched moments are spread over the profile.
constexpr double kFirstBurst = 12 * kMillisecond;
constexpr double kLaterBurst = kMillisecond;

}  // namespace

HitBudget::HitBudget(std::uint64_t hit_cost, std::size_t cpus)
    : leak_(std::max(kPromisedShare, kLeastHitsPerSecond * seconds_of(hit_cost))), cpus_(static_cast<double>(cpus)) {}

void HitBudget::pour(Bucket& bucket, std::uint64_t time, double cost) {
  bucket.level -= leak_ * static_cast<double>(time - std::min(time, bucket.time));
  if (bucket.level <= 0) bucket = {};
  bucket = {std::max(time, bucket.time), bucket.level + cost, bucket.spent + cost};
  if (bucket.level <= (is_tight(time) ? kLaterBurst : kFirstBurst)) return;
  pause_ = std::max(pause_, static_cast<std::uint64_t>(std::min(bucket.spent, 3 * bucket.level) / kShareWhenHot));
}

void HitBudget::spend(pid_t tid, std::uint64_t time, std::uint64_t cost) {
  pour(threads_[tid], time, static_cast<double>(cost));
  pour(all_, time, static_cast<double>(cost) / cpus_);
}

bool HitBudget::is_tight(std::uint64_t time) const { return resumed_at_ != 0 && time < resumed_at_ + kSecond; }

void HitBudget::resume(std::uint64_t time) {
  threads_.clear();
  all_ = {};
  resumed_at_ = time;
  pause_ = 0;
}

}  // namespace stacktap
