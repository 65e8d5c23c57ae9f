#include "record/sources/outside/outside_source.h"

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/outside_rights.h"

namespace stacktap {

void OutsideSource::stand_in(pid_t pid, Since since, std::string_view program, std::string_view cause) {
  const auto missing = events_that_need_agent(targets_.plan());
  if (missing && !targets_.plan().works_from_outside()) fail("{}", *missing);
  follow(pid, since);
  targets_.notices.add(fmt::format("{} is sampled from outside: {}.", program, cause));
  if (missing) targets_.notices.add(fmt::format("For processes sampled from outside, {}.", *missing));
}

store::Id OutsideSource::join(pid_t pid, Since since) {
  is_used_ = true;
  TrackedProcesses& processes = targets_.processes;
  OutsideProcess process{pid, proc::parent_of(pid), proc::name_of(pid), now()};
  if (const auto known = processes.living().find(pid); known != processes.living().end()) {
    const store::ProcessRecord& record = targets_.store.processes()[known->second];
    if (record.replaced == 0) return processes.note_outside(), known->second;
    process.cpu_at_start = record.cpu_at_end;
  } else if (clockid_t clock = 0; since == Since::now && clock_getcpuclockid(pid, &clock) == 0) {
    process.cpu_at_start = std::max<std::uint64_t>(read_clock(clock).value_or(0), 1);
  }
  return processes.add_outside(process);
}

store::InternedStack OutsideSource::stack_of(store::MarkerLocation marker) const {
  return targets_.store.intern_stack(std::array<store::Id, 1>{marker});
}

void OutsideSource::rename(Thread& thread, std::string name) const {
  thread.name = std::move(name);
  if (thread.record == store::kNoId || thread.record_part != targets_.store.part()) return;
  store::Name& kept = targets_.store.threads()[thread.record].name = {};
  thread.name.copy(kept.data(), kept.size() - 1);
}

void OutsideSource::charge(store::Id process, Thread& thread, Sample sample) const {
  const store::Store& store = targets_.store;
  if (std::exchange(thread.record_part, store.part()) != store.part() || thread.record == store::kNoId) {
    thread.record = store.add_thread({process, thread.tid});
    rename(thread, thread.name);
  }
  if (store.paused()) sample.stack = stack_of(store::kPaused);
  store.add_sample({.stack = sample.stack.id,
                    .thread = thread.record,
                    .event = sample.event,
                    .cut_short = sample.stack.cut_short,
                    .tag = sample.tag},
                   sample.weight, sample.time, sample.cpu);
}

void OutsideSource::fill(SnapshotBuilder& part) {
  if (!is_used_) return;
  const bool is_alone = targets_.processes.method() == report::Method::outside;
  for (report::Event& event : part.run().events) {
    const auto kind = find_event(event.name);
    if (!kind || needs_agent(*kind)) continue;
    const std::string_view how = *kind == Event::lock ? "looks at sleeping threads" : how_;
    event.source = is_alone ? fmt::format("{}, from outside", how) : event.source + "; some processes from outside";
  }
}

}  // namespace stacktap
