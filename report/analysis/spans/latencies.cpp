#include "report/analysis/spans/latencies.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace stacktap::report {

Latencies::Latencies(const Span& span) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> counts(span.brief.begin(), span.brief.end());
  for (const Call& call : span.calls) {
    if (!call.estimated || span.method == SpanMethod::samples) counts.emplace_back(call.duration, 1);
  }
  std::ranges::sort(counts);
  for (const auto& [duration, calls] : counts) {
    if (calls == 0) continue;
    durations_.push_back(duration);
    ranks_.push_back(count() + calls);
  }
}

std::uint64_t Latencies::at_rank(double rank) const {
  if (ranks_.empty()) return 0;
  const auto whole = static_cast<std::uint64_t>(std::clamp(std::ceil(rank), 1.0, static_cast<double>(count())));
  return durations_[std::min<std::size_t>(std::ranges::lower_bound(ranks_, whole) - ranks_.begin(), ranks_.size() - 1)];
}

std::uint64_t Latencies::percentile(double percent) const {
  return at_rank(static_cast<double>(count()) * percent / 100);
}

std::uint64_t Latencies::count_above(std::uint64_t duration) const {
  const auto within = std::ranges::upper_bound(durations_, duration) - durations_.begin();
  return count() - (within == 0 ? 0 : ranks_[within - 1]);
}

std::vector<std::uint64_t> round_bounds(std::uint64_t least, std::uint64_t most, std::size_t steps) {
  static const std::map<std::size_t, std::vector<std::uint64_t>> kHundredths{
      {1, {100}}, {2, {100, 300}}, {3, {100, 200, 500}}, {10, {100, 120, 150, 200, 250, 300, 400, 500, 600, 800}}};
  std::vector<std::uint64_t> bounds{0};
  for (std::uint64_t power = 1; bounds.back() <= most && power < UINT64_MAX / 1000; power *= 10) {
    for (const std::uint64_t step : kHundredths.at(steps)) {
      if (bounds.back() > most) break;
      if (step * power <= least) bounds.clear();
      bounds.push_back(step * power);
    }
  }
  return bounds;
}

std::vector<LatencyBin> Latencies::histogram(std::size_t most) const {
  std::vector<LatencyBin> bins;
  for (const std::size_t steps : {10, 3, 2, 1}) {
    if (count() == 0 || (!bins.empty() && bins.size() <= most)) break;
    bins.clear();
    const auto bounds = round_bounds(durations_.front(), durations_.back(), steps);
    for (std::size_t next = 1; next < bounds.size(); ++next) {
      const std::uint64_t from = bounds[next - 1];
      const std::uint64_t calls = (from == 0 ? count() : count_above(from - 1)) - count_above(bounds[next] - 1);
      if (calls != 0) bins.push_back({from, bounds[next], calls});
    }
  }
  for (; bins.size() > std::max<std::size_t>(most, 1); bins.erase(bins.begin()))
    bins[1] = {bins[0].from, bins[1].to, bins[0].count + bins[1].count};
  return bins;
}

}  // namespace stacktap::report
