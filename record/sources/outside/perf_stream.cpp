#include "record/sources/outside/perf_stream.h"

#include <poll.h>

#include <bit>

#include "record/system/clock.h"
#include "record/system/clock_periods.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/outside_rights.h"
#include "record/system/perf_events.h"

namespace stacktap {
namespace {

constexpr std::size_t kSmallestCopy = 8 * 1024;
constexpr std::size_t kLargestSampleHead = 2 * 1024;
constexpr std::size_t kLeastWantedRing = 512 * 1024;
constexpr std::size_t kLargestRing = std::size_t{32} << 20U;
constexpr std::size_t kMostForAllRings = std::size_t{128} << 20U;
/// How long a ring should last. The recorder reads it every 20 ms, unless the machine is too busy to let it.
constexpr std::uint64_t kRingSpan = 250 * kMillisecond;
constexpr std::uint64_t kShortestRingSpan = 60 * kMillisecond;
constexpr std::uint64_t kFormatLost = 1U << 4U;  // PERF_FORMAT_LOST

/// Between two samples on a busy CPU. A counter's rate is not known, so it is taken to be high.
std::uint64_t shortest_gap(const Plan& plan) {
  const std::uint64_t clock = plan.records(Event::cpu) ? plan.interval(Event::cpu) : UINT64_MAX;
  return plan.has_counters() ? std::min(clock, kMillisecond / 2) : clock;
}

std::size_t ring_size_for(const Plan& plan) {
  const std::size_t wanted = std::bit_ceil(kRingSpan / shortest_gap(plan) * PerfStream::kLargestCopy);
  return std::min({std::max(wanted, kLeastWantedRing), kLargestRing,
                   std::max(std::bit_floor(kMostForAllRings / online_cpus().size()), kLeastWantedRing)});
}

}  // namespace

PerfStream::PerfStream(const Plan& plan) : plan_(plan), sees_kernel_(may_sample_kernel()) {
  if (const auto obstacle = obstacle_to_outside()) fail("{}", *obstacle);
  if (!plan.follows_children && kernel_is_before(kKernelForExecRemoval))
    fail("before Linux {}, perf events cannot leave children out. Drop --no-children", kKernelForExecRemoval);
  std::minstd_rand random(std::random_device{}());
  clock_period_ = draw_period(plan.interval(Event::cpu), random);
  if (plan.records(Event::cpu)) events_.push_back(Event::cpu);
  std::ranges::copy_if(plan.events(), std::back_inserter(events_),
                       [](Event event) { return info_of(event).is_counter(); });
  // Sleepers are read through /proc, so `lock` needs only to hear of new processes.
  if (events_.empty()) events_.push_back(Event::lock);
  if (rings_.emplace(ring_size_for(plan)).size() == 0)
    fail("no memory may be locked for perf's rings. Raise `ulimit -l`, or use --outside=stops");
  const std::size_t samples = std::max<std::size_t>(kShortestRingSpan / shortest_gap(plan), 1);
  copy_size_ =
      static_cast<std::uint32_t>(std::clamp(rings_->size() / samples, kSmallestCopy, kLargestCopy) / 1024 * 1024);
  kernel_counts_losses_ = open_perf_event(attributes_of(events_.front(), true), 0, -1) || errno != EINVAL;
}

std::uint64_t PerfStream::period(Event event) const {
  return event == Event::cpu ? clock_period_ : plan_.interval(event);
}

std::uint64_t PerfStream::patience() const {
  return std::clamp(rings_->size() / copy_size_ * std::min(shortest_gap(plan_), kSecond) / 6, kMillisecond, kSecond);
}

perf_event_attr PerfStream::attributes_of(Event event, bool from_exec) const {
  Counter counter = event == Event::cpu ? kCpuClock : info_of(event).counter;
  if (event == Event::lock) counter = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY};
  perf_event_attr attributes = perf::attributes_for(counter, period(event), copy_size_, plan_.has_kernel_frames);
  const bool sees_kernel = event == Event::cpu ? sees_kernel_ : counter.in_kernel || plan_.has_kernel_frames;
  attributes.exclude_kernel = sees_kernel ? 0 : 1;
  attributes.inherit = 1;
  attributes.inherit_thread = plan_.follows_children ? 0 : 1;
  attributes.disabled = attributes.enable_on_exec = from_exec ? 1 : 0;
  attributes.read_format = kernel_counts_losses_ ? kFormatLost : 0;
  if (event == events_.front()) perf::announce_changes(attributes);
  return attributes;
}

int PerfStream::add_thread(pid_t tid, bool from_exec) {
  for (const Event event : events_) {
    std::vector<CpuRings::Opened> opened;
    const int error = rings_->open(attributes_of(event, from_exec), tid, opened);
    for (auto& [file, id] : opened) opened_[id] = {event, std::move(file)};
    if (error != 0) return error;
  }
  return 0;
}

void PerfStream::close_ended() {
  std::vector<pollfd> files;
  std::vector<std::uint64_t> ids;
  for (const auto& [id, opened] : opened_) {
    files.push_back({opened.file.get()});
    ids.push_back(id);
  }
  poll(files.data(), files.size(), 0);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    // Its last records may still be in a ring, so the id is kept until the next time.
    Opened& opened = opened_.at(ids[i]);
    if (!opened.file) opened_.erase(ids[i]);
    if ((files[i].revents & POLLHUP) == 0) continue;
    const Tally last = read(opened);
    closed_[index_of(opened.event)].count += last.count;
    closed_[index_of(opened.event)].lost += last.lost;
    opened.file = {};
  }
}

Event PerfStream::event_of(std::uint64_t id) const {
  const auto found = opened_.find(id);
  return found != opened_.end() ? found->second.event : events_.front();
}

PerfStream::Tally PerfStream::read(const Opened& opened) {
  Tally tally;
  return ::read(opened.file.get(), &tally, sizeof tally) > 0 ? tally : Tally{};
}

PerfStream::Tally PerfStream::tally(Event event) const {
  Tally sum = closed_[index_of(event)];
  for (const auto& [id, opened] : opened_) {
    const Tally part = opened.event == event ? read(opened) : Tally{};
    sum.count += part.count;
    sum.lost += part.lost;
  }
  return sum;
}

bool PerfStream::drain(std::uint64_t until, const std::function<void(const perf::Record&, std::uint32_t)>& take) {
  const std::size_t largest = copy_size_ + kLargestSampleHead;
  bool has_dropped = false;
  for (const CpuRings::Waiting& next : rings_->collect(until, largest, perf::time_of).records) {
    const perf::Record record = perf::parse(next.words);
    const auto* loss = std::get_if<perf::Loss>(&record.what);
    if (loss != nullptr && !kernel_counts_losses_) closed_[index_of(event_of(loss->id))].lost += loss->count;
    has_dropped = has_dropped || loss != nullptr;
    take(record, static_cast<std::uint32_t>(next.cpu));
  }
  return rings_->release(largest) || has_dropped;
}

}  // namespace stacktap
