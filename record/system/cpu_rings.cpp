#include "record/system/cpu_rings.h"

#include <sys/ioctl.h>

#include "core/base/fixed_text.h"
#include "record/system/errors.h"
#include "record/system/perf_events.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

Fd open_ring_owner(int cpu) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_DUMMY};
  attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  Fd owner = open_perf_event(attributes, 0, cpu);
  if (!owner) fail("cannot open a perf event: {}", error_text(errno));
  return owner;
}

}  // namespace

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

CpuRings::Cpu::Cpu(int index, std::size_t ring_size)
    : number(index), owner(open_ring_owner(number)), ring(owner, ring_size) {}

// An ordinary user may lock about 8 MB.
CpuRings::CpuRings(std::size_t wanted) : size_(wanted) {
  constexpr std::size_t kSmallest = 64 * 1024;
  const std::vector<int> cpus = online_cpus();
  for (; size_ >= kSmallest; size_ /= 2) {
    try {
      for (const int cpu : cpus) cpus_.emplace_back(cpu, size_);
      return;
    } catch (const std::system_error&) {
      cpus_.clear();
    }
  }
  size_ = 0;
}

int CpuRings::open(const perf_event_attr& attributes, pid_t tid, std::vector<Opened>& opened) const {
  for (const Cpu& cpu : cpus_) {
    Opened event{open_perf_event(attributes, tid, cpu.number)};
    if (!event.file || ioctl(event.file.get(), PERF_EVENT_IOC_SET_OUTPUT, cpu.owner.get()) != 0 ||
        ioctl(event.file.get(), PERF_EVENT_IOC_ID, &event.id) != 0) {
      return errno;
    }
    opened.push_back(std::move(event));
  }
  return 0;
}

CpuRings::Batch CpuRings::collect(std::uint64_t until, std::size_t largest,
                                  std::uint64_t (*time_of)(PerfRing::Record)) {
  Batch batch{.whole_until = until};
  for (Cpu& cpu : cpus_) {
    std::uint64_t latest = until;
    for (auto words = cpu.ring.peek(); !words.empty() && time_of(words) < until; words = cpu.ring.peek()) {
      batch.records.push_back({latest = time_of(words), words, cpu.number});
      cpu.ring.take(words);
    }
    if (cpu.ring.room() < largest) batch.whole_until = std::min(batch.whole_until, latest);
  }
  std::ranges::stable_sort(batch.records, {}, &Waiting::time);
  return batch;
}

bool CpuRings::release(std::size_t largest) {
  bool was_full = false;
  for (Cpu& cpu : cpus_) {
    was_full = was_full || cpu.ring.room() < largest;
    cpu.ring.release();
  }
  return was_full;
}

}  // namespace stacktap
