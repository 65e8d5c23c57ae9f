#include "report/model/thinning.h"

#include <algorithm>

namespace stacktap::report {

TimelineThinner::TimelineThinner(const std::vector<std::uint64_t>& factors) {
  for (const std::uint64_t factor : factors) blocks_.insert(blocks_.end(), 2, {.size = factor});
}

void TimelineThinner::add(const TimedSample& sample, Index event, bool is_wait, std::vector<TimedSample>& kept) {
  Block& block = blocks_[std::size_t{2} * event + (is_wait ? 1 : 0)];
  const std::uint64_t weight = block.picked.weight + sample.weight;
  if (block.count == 0 || (__uint128_t{weight} * random_() >> 32U) < sample.weight) block.picked = sample;
  block.picked.weight = weight;
  if (++block.count < block.size) return;
  kept.push_back(block.picked);
  block = {.size = block.size};
}

void TimelineThinner::finish(std::vector<TimedSample>& kept) {
  for (const Block& block : std::exchange(blocks_, {})) {
    if (block.count != 0) kept.push_back(block.picked);
  }
}

void UsageCoarsener::add(const Usage& usage, std::vector<Usage>& kept) {
  if (factor_ <= 1) return kept.push_back(usage);
  Open& open = open_[static_cast<std::uint64_t>(usage.subject) << 32U | usage.id];
  // The time that a CPU's usages cover is a figure too, so a gap between them must stay one.
  if (open.count == 0 || open.count == factor_ ||
      (usage.subject == Subject::cpu && kept[open.index].end != usage.start)) {
    open = {kept.size(), 1};
    return kept.push_back(usage);
  }
  Usage& joined = kept[open.index];
  joined.start = std::min(joined.start, usage.start);
  joined.end = std::max(joined.end, usage.end);
  joined.counts += usage.counts;
  ++open.count;
}

}  // namespace stacktap::report
