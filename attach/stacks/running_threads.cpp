#include "attach/stacks/running_threads.h"

#include <sys/ioctl.h>

#include <set>

#include "attach/inject/thread_stopper.h"
#include "record/remote/stack_copy.h"
#include "record/sources/outside/perf_records.h"
#include "record/system/clock.h"
#include "record/system/outside_rights.h"
#include "record/system/perf_events.h"

namespace stacktap {
namespace {

class ByPerfEvents final : public RunningThreads {
 public:
  void poll(const std::vector<ThreadId>& wanted, const Take& take) override {
    std::erase_if(events_, [&](const auto& entry) { return !std::ranges::binary_search(wanted, entry.first); });
    for (const ThreadId thread : wanted) {
      const auto event = events_.find(thread);
      if (event == events_.end()) {
        if (events_.size() < most_at_once_) open(thread);
      } else if (take_sample(thread, event->second.ring, take)) {
        events_.erase(event);
      }
    }
  }

 private:
  static constexpr std::uint64_t kPeriod = 50'000;
  static constexpr std::uint32_t kCopySize = 63 * 1024;
  static constexpr std::size_t kRingSize = std::size_t{64} * 1024;

  struct Event {
    explicit Event(Fd opened) : file(std::move(opened)), ring(file, kRingSize) {}
    Fd file;
    PerfRing ring;
  };

  void open(ThreadId thread) {
    perf_event_attr attributes = perf::attributes_for(kCpuClock, kPeriod, kCopySize, false);
    attributes.exclude_kernel = sees_kernel_ ? 0 : 1;
    attributes.disabled = 1;
    Fd file = open_perf_event(attributes, thread.tid, -1);
    if (!file) return;
    try {
      // The event turns itself off after one sample.
      ioctl(events_.try_emplace(thread, std::move(file)).first->second.file.get(), PERF_EVENT_IOC_REFRESH, 1);
    } catch (const std::system_error&) {
      most_at_once_ = std::max<std::size_t>(events_.size(), 1);  // No more memory may be locked.
    }
  }

  static bool take_sample(ThreadId thread, PerfRing& ring, const Take& take) {
    for (PerfRing::Record words; !(words = ring.peek()).empty(); ring.take(words)) {
      const perf::Record record = perf::parse(words);
      const auto* sample = std::get_if<perf::Sample>(&record.what);
      if (sample == nullptr) continue;
      if (const auto registers = sample->registers) {
        StackCopy copy(*registers, sample->stack);
        take(thread, [&](RemoteWalker& walker) { return walker.walk_sample(*registers, copy, sample->user_chain); });
      }
      return true;
    }
    return false;
  }

  bool sees_kernel_ = may_sample_kernel();
  std::size_t most_at_once_ = 256;
  std::map<ThreadId, Event> events_;
};

class ByStops final : public RunningThreads {
 public:
  void poll(const std::vector<ThreadId>& wanted, const Take& take) override {
    for (const ThreadId thread : wanted) {
      if (processes_.insert(thread.pid).second) stopper_.add(thread.pid, true);
    }
    while (stopper_.receive(*sample_)) {
      const StoppedSample& sample = *sample_;
      StackCopy copy(sample.registers, std::span(sample.stack).first(sample.stack_size));
      take({sample.pid, sample.tid}, [&](RemoteWalker& walker) {
        return walker.walk_sample(sample.registers, copy, std::span(sample.chain).first(sample.chain_size));
      });
    }
  }

  [[nodiscard]] std::string note() const override {
    return "Perf events are not allowed here, so each running thread was stopped for a moment.";
  }

 private:
  ThreadStopper stopper_{5 * kMillisecond};
  std::unique_ptr<StoppedSample> sample_ = std::make_unique<StoppedSample>();
  std::set<pid_t> processes_;
};

}  // namespace

std::unique_ptr<RunningThreads> RunningThreads::best_way() {
  if (obstacle_to_counter(kCpuClock)) return std::make_unique<ByStops>();
  return std::make_unique<ByPerfEvents>();
}

}  // namespace stacktap
