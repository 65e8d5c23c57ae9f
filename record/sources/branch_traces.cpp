#include "record/sources/branch_traces.h"

#include <fmt/core.h>

#include "record/period/carry_over.h"
#include "record/system/clock.h"
#include "record/system/procfs.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

bool is_of(const store::TraceRecord& record, const store::Store& part) {
  return record.part == static_cast<std::uint16_t>(part.part());
}

}  // namespace

void BranchTraces::drain() {
  constexpr std::size_t kMostTraces = 1U << 19U;  // 150 MB.
  const std::uint64_t first = cursor_.next;
  const std::size_t before = traces_.size();
  targets_.store.traces().drain(cursor_, [this](const store::TraceRecord& record) {
    cpu_time_ += record.cpu_time;
    if (traces_.size() < kMostTraces) traces_.push_back(record);
  });
  dropped_ += std::min<std::uint64_t>(cursor_.next - first - (traces_.size() - before), UINT32_MAX);
}

// The agent could find out only with a descriptor in the program's table.
void BranchTraces::look_for_debuggers() {
  constexpr std::uint64_t kLongestIdleness = 2 * kSecond;
  const std::uint64_t time = now();
  for (const auto& [pid, id] : targets_.processes.living()) {
    const TrackedProcess& process = *targets_.processes.find(id);
    if (std::max(process.last_ran, process.first_seen) + kLongestIdleness < time) continue;
    targets_.store.processes()[id].undebugged_at = proc::Status(pid).number("TracerPid") == 0 ? time : 0;
  }
}

void BranchTraces::update() {
  const std::size_t known = targets_.processes.all().size();
  if (std::exchange(processes_known_, known) != known) next_look_ = 0;
}

std::uint64_t BranchTraces::sample() {
  carry_stragglers();
  if (now() < next_look_) return next_look_;
  look_for_debuggers();
  return next_look_ = now() + 20 * kMillisecond;
}

// A trace can outlast the part that it began in. That part's tables stay until the store turns again.
void BranchTraces::carry_stragglers() {
  drain();
  const store::Store& store = targets_.store;
  store::Store previous = store;
  previous.turn_to(store.part() - 1);
  CarryOver carry(previous, store);
  while (current_ < traces_.size()) {
    store::TraceRecord& record = traces_[current_];
    if (is_of(record, previous)) {
      record.account = carry.account(record.account);
      ++record.part;
    }
    if (is_of(record, store)) {
      ++current_;
    } else {
      traces_.erase(traces_.begin() + static_cast<std::ptrdiff_t>(current_));
      ++dropped_;
    }
  }
}

void BranchTraces::fill(SnapshotBuilder& part) {
  drain();
  for (const store::TraceRecord& record : traces_) {
    if (is_of(record, part.store())) part.add_trace(record);
  }
  report::Run& run = part.run();
  if (dropped_ != 0) {
    std::ranges::find(run.events, info_of(Event::trace).name, &report::Event::name)
        ->losses.push_back({"trace_dropped", "The recorder had no room for these samples. Raise -i.", dropped_});
  }
  if (cpu_time_ == 0) return;
  run.notes.push_back(fmt::format("{} took {} of CPU time, which no function is charged. -o samples shows them.",
                                  report::format_count(earlier_traces_ + run.traces.size(), "branch trace"),
                                  report::format_duration(cpu_time_)));
}

void BranchTraces::forget_part() {
  store::Store closed = targets_.store;
  closed.turn_to(closed.part() - 1);
  std::erase_if(traces_, [&](const store::TraceRecord& record) {
    earlier_traces_ += is_of(record, closed) && record.stretches != 0 ? 1 : 0;
    return is_of(record, closed);
  });
  dropped_ = current_ = 0;
}

}  // namespace stacktap
