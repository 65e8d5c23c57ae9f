#include "record/sources/outside/perf_stream.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <bit>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/outside_rights.h"
#include "record/system/perf_events.h"

namespace stacktap {
namespace {

constexpr std::size_t kSmallestCopy = 8 * 1024;
constexpr std::size_t kLargestSampleHead = 2 * 1024;
constexpr std::size_t kSmallestRing = 64 * 1024;
constexpr std::size_t kLargestRing = std::size_t{32} << 20U;
constexpr std::size_t kMostForAllRings = std::size_t{128} << 20U;
/// How long a ring should last. The recorder reads it every 20 ms, unless the machine is too busy to let it.
constexpr std::uint64_t kRingSpan = 250 * kMillisecond;
constexpr std::uint64_t kShortestRingSpan = 60 * kMillisecond;
constexpr std::uint64_t kFormatLost = 1U << 4U;  // PERF_FORMAT_LOST

std::vector<int> online_cpus() {
  std::vector<int> cpus;
  const std::string text = proc::read_file("/sys/devices/system/cpu/online");
  for (std::string_view list = text; !list.empty();) {
    std::string_view range = take_item(list, ',');
    std::string_view start = take_item(range, '-');
    const std::uint64_t first = take_number(start);
    const std::uint64_t last = range.empty() ? first : take_number(range);
    for (std::uint64_t cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<int>(cpu));
  }
  for (int cpu = 0; text.empty() && cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) cpus.push_back(cpu);
  return cpus;
}

Fd open_ring_owner(int cpu) {
  perf_event_attr attributes = perf::attributes_for({PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY}, 0, 0, false);
  attributes.disabled = attributes.exclude_kernel = 1;
  Fd owner = open_perf_event(attributes, 0, cpu);
  if (!owner) fail("cannot open a perf event: {}", error_text(errno));
  return owner;
}

/// Between two samples on a busy CPU. A counter's rate is not known, so it is taken to be high.
std::uint64_t shortest_gap(const Plan& plan) {
  const std::uint64_t clock = plan.records(Event::cpu) ? plan.interval(Event::cpu) : UINT64_MAX;
  return plan.has_counters() ? std::min(clock, kMillisecond / 2) : clock;
}

}  // namespace

PerfStream::Cpu::Cpu(int index, std::size_t ring_size)
    : number(index), owner(open_ring_owner(number)), ring(owner, ring_size) {}

PerfStream::PerfStream(const Plan& plan) : plan_(plan), sees_kernel_(may_sample_kernel()) {
  if (const auto obstacle = obstacle_to_outside()) fail("{}", *obstacle);
  if (plan.records(Event::cpu)) events_.push_back(Event::cpu);
  std::ranges::copy_if(plan.events(), std::back_inserter(events_),
                       [](Event event) { return info_of(event).is_counter(); });
  // Sleepers are read through /proc, so `lock` needs only to hear of new processes.
  if (events_.empty()) events_.push_back(Event::lock);
  map_rings();
  const std::size_t samples = std::max<std::size_t>(kShortestRingSpan / shortest_gap(plan), 1);
  copy_size_ = static_cast<std::uint32_t>(std::clamp(ring_size_ / samples, kSmallestCopy, kLargestCopy) / 1024 * 1024);
  kernel_counts_losses_ = open_perf_event(attributes_of(events_.front(), true), 0, -1) || errno != EINVAL;
}

// An ordinary user may lock about 8 MB, so this takes the largest size that all CPUs can have.
void PerfStream::map_rings() {
  const std::vector<int> cpus = online_cpus();
  const std::size_t wanted = std::bit_ceil(kRingSpan / shortest_gap(plan_) * kLargestCopy);
  ring_size_ = std::min({std::max(wanted, 8 * kSmallestRing), kLargestRing,
                         std::max(std::bit_floor(kMostForAllRings / cpus.size()), 8 * kSmallestRing)});
  for (; ring_size_ >= kSmallestRing; ring_size_ /= 2) {
    try {
      for (const int cpu : cpus) cpus_.emplace_back(cpu, ring_size_);
      return;
    } catch (const std::system_error&) {
      cpus_.clear();
    }
  }
  fail("no memory may be locked for perf's rings. Raise `ulimit -l`, or use --outside=stops");
}

std::uint64_t PerfStream::period(Event event) const {
  return event == Event::cpu ? clock_period_for(plan_.interval(event)) : plan_.interval(event);
}

std::uint64_t PerfStream::patience() const {
  return std::clamp(ring_size_ / copy_size_ * std::min(shortest_gap(plan_), kSecond) / 6, kMillisecond, kSecond);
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
    for (const Cpu& cpu : cpus_) {
      Fd file = open_perf_event(attributes_of(event, from_exec), tid, cpu.number);
      std::uint64_t id = 0;
      if (!file || ioctl(file.get(), PERF_EVENT_IOC_SET_OUTPUT, cpu.owner.get()) != 0 ||
          ioctl(file.get(), PERF_EVENT_IOC_ID, &id) != 0) {
        return errno;
      }
      opened_[id] = {event, std::move(file)};
    }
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
  struct Waiting {
    std::uint64_t time;
    PerfRing::Record words;
    int cpu;
  };
  std::vector<Waiting> waiting;
  for (Cpu& cpu : cpus_) {
    for (auto words = cpu.ring.peek(); !words.empty() && perf::time_of(words) < until; words = cpu.ring.peek()) {
      waiting.push_back({perf::time_of(words), words, cpu.number});
      cpu.ring.take(words);
    }
  }
  std::ranges::stable_sort(waiting, {}, &Waiting::time);

  bool has_dropped = false;
  for (const Waiting& next : waiting) {
    const perf::Record record = perf::parse(next.words);
    const auto* loss = std::get_if<perf::Loss>(&record.what);
    if (loss != nullptr && !kernel_counts_losses_) closed_[index_of(event_of(loss->id))].lost += loss->count;
    has_dropped = has_dropped || loss != nullptr;
    take(record, static_cast<std::uint32_t>(next.cpu));
  }
  for (Cpu& cpu : cpus_) {
    has_dropped = has_dropped || cpu.ring.room() < copy_size_ + kLargestSampleHead;
    cpu.ring.release();
  }
  return has_dropped;
}

}  // namespace stacktap
