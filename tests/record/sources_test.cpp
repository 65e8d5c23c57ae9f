// Each source by itself.
#include "core/arch/native/system_call_site.h"
#include "core/arch/native/system_calls.h"
#include "core/store/exec_lock.h"
#include "record/period/carry_over.h"
#include "record/sources/agent_notes.h"
#include "record/sources/idle_waits.h"
#include "record/sources/live_blocks.h"
#include "record/sources/lock_waits.h"
#include "record/sources/perf_sampler.h"
#include "record/sources/timeline.h"
#include "record/system/perf_events.h"
#include "report/model/labels.h"
#include "tests/record/fake_agent.h"
#include "tests/support/process.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

/// Drives one source as the recorder would.
template <class Kind>
struct Driven {
  template <class... Arguments>
  explicit Driven(Event event, Arguments... arguments) : targets(store_for({event})), source(targets, arguments...) {}

  report::Run fill(const store::Store& view, std::uint64_t end) {
    SnapshotBuilder period(targets, view, Accounted(targets.store.settings().start_time), end);
    source.fill(period);
    return period.finish().snapshot.run;
  }
  report::Run look(std::uint64_t end = now()) { return fill(targets.store, end); }
  report::Run close(std::uint64_t end = now()) {
    source.catch_up();
    const store::Store closed = targets.turn_part(Part::last);
    source.enter_part(closed, end);
    report::Run run = fill(closed, end);
    source.forget_part();
    source.forget_period(end);
    return run;
  }

  Targets targets;
  const store::Store& store = targets.store;
  Kind source;
};

std::uint64_t begin_wait(const store::Store& store, store::Id process) {
  store::ThreadSlot& slot = take_slot(store, process, 1);
  slot.waiting_total = std::uint64_t{store.part()} << 32U | store.find_total(account_in(store, Event::lock), 1);
  return slot.waiting_since = now();
}

TEST_CASE("a wait that has not ended is split among the periods exactly") {
  Driven<LockWaits> waits(Event::lock);
  const std::uint64_t since = begin_wait(waits.store, 0);
  sleep_for(kMillisecond);
  CHECK(weight_of(waits.look(since + 10), "lock") == 10);
  CHECK(weight_of(waits.close(since + 100), "lock") == 100);
  CHECK(weight_of(waits.close(since + 250), "lock") == 150);
  waits.source.stop(since + 700);
  CHECK(weight_of(waits.look(), "lock") == 450);
}

TEST_CASE("the wait of a process that is killed ends with it") {
  Driven<LockWaits> waits(Event::lock);
  Sleeper child;
  const store::Id id = announce(waits.store, child.pid());
  waits.targets.processes.update();
  const std::uint64_t since = begin_wait(waits.store, id);
  child.end();
  waits.targets.processes.update();
  waits.source.update();
  CHECK(weight_of(waits.look(now() + kSecond), "lock") == waits.targets.processes.find(id)->ended_at - since);
}

TEST_CASE("live blocks outlast their period until they are freed") {
  Driven<LiveBlocks> blocks(Event::alloc);
  const store::Account account = account_in(blocks.store, Event::alloc);
  const std::uint64_t key = blocks.store.nodes().at(account.stack)->key;
  blocks.store.charge(account, 3, 300);
  blocks.close();
  blocks.store.charge({.event = Event::alloc, .tag = store::freed_later_tag(key)}, 1, 100);
  CHECK(weight_of(blocks.close(), "alloc") == 0);
  const auto live = live_amounts(blocks.store);
  REQUIRE(live.size() == 1);
  CHECK(live[0].weight == 200);
}

TEST_CASE("a late sample's time is not given to the period that uses its tables next") {
  Driven<Timeline> timeline(Event::cpu);
  const store::Store first = timeline.store;
  timeline.close();
  first.add_to_timeline(1, 99, now(), 0);
  timeline.close();
  timeline.store.add_sample(account_in(timeline.store, Event::cpu), 1, now(), 0);
  CHECK(timeline.look().timeline.size() == 1);
}

TEST_CASE("a record is waited for while its writer may be alive, and a dead writer holds up no other for long") {
  using Ring = store::Ring<store::LogRecord>;
  Ring::Head head{};
  std::array<Ring::Cell, 8> cells{};
  const Ring ring(head, cells);
  PatientCursor<store::LogRecord> cursor;
  std::vector<std::uint64_t> taken;
  const auto drain_at = [&](std::uint64_t milliseconds) {
    cursor.drain(ring, 5 * kSecond + milliseconds * kMillisecond,
                 [&](const store::LogRecord& record) { taken.push_back(record.value); });
  };

  ++head.written;  // A writer has taken its place, and lost its CPU.
  for (const std::uint64_t time : {0, 1, 900}) drain_at(time);
  --head.written;
  ring.push({.value = 7});
  drain_at(950);
  CHECK(taken == std::vector<std::uint64_t>{7});

  ++head.written;
  ring.push({.value = 8});
  for (const std::uint64_t time : {9000, 9001, 9900}) drain_at(time);
  CHECK(taken.size() == 1);
  drain_at(10'001);
  CHECK(taken == std::vector<std::uint64_t>{7, 8});
}

TEST_CASE("an agent's notice is told once, and a pause only in its period") {
  Driven<AgentNotes> notes(Event::cpu);
  for (int twice = 0; twice < 2; ++twice) notes.store.log().push({store::Notice::child_static, 0, 0, {"busybox"}});
  notes.store.header().paused = 1;
  notes.source.update();
  const std::vector<std::string> first = notes.close().notes;
  REQUIRE(first.size() == 2);
  CHECK_THAT(first[0], Catch::StartsWith("busybox ran unprofiled"));
  CHECK_THAT(first[1], Catch::Contains("paused"));
  CHECK(notes.look().notes.size() == 1);
}

TEST_CASE("an idle thread's place is a wait and no sample, and busy targets have none") {
  Driven<IdleWaits> idle(Event::cpu);
  const Sleeper child;
  announce(idle.store, child.pid());
  REQUIRE(eventually([&] {
    idle.targets.processes.update();
    idle.source.update();
    return !idle.look().waits.empty();
  }));
  const report::Run run = idle.look();
  CHECK(run.threads.at(run.waits[0].thread).tid == child.pid());
  CHECK(label_of(run, run.waits[0].labels, report::kCallLabel) == (old_call::kPause >= 0 ? "pause" : "ppoll"));
  CHECK(idle.store.samples() == 0);

  idle.close();
  idle.targets.processes.note_cpu(1000 * kSecond);
  CHECK(idle.close().waits.empty());
}

TEST_CASE("the slots of a process that has ended are freed, fit for the next thread") {
  Driven<PerfSampler> perf(Event::cpu);
  Sleeper child;
  store::ThreadSlot& slot = take_slot(perf.store, announce(perf.store, child.pid()), child.pid());
  slot.write_sections = 1;
  child.end();
  perf.targets.processes.update();
  perf.source.update();
  CHECK(slot.write_sections == 0);
  CHECK(&take_slot(perf.store, 0, 1) == &slot);
}

TEST_CASE("a perf event is never opened during an exec, and no exec begins meanwhile") {
  const Event faults = find_event("page-faults").value();
  SKIP_UNLESS(!obstacle_to_agent_counter(info_of(faults).counter), "perf events are not allowed");
  Driven<PerfSampler> perf(faults);
  const Sleeper child;
  const store::Id id = announce(perf.store, child.pid());
  store::ProcessRecord& process = perf.store.processes()[id];
  store::ThreadSlot& slot = take_slot(perf.store, id, child.pid());
  perf.targets.processes.update();
  if (GENERATE(false, true)) perf.source.update();  // The thread is new to it, or known.
  slot.signal = kSpareSignal;

  {
    const store::ExecHeldBack held(process);
    CHECK_FALSE(store::try_to_begin_exec(process));
  }
  REQUIRE(store::try_to_begin_exec(process));
  perf.source.update();
  CHECK(slot.perf_signal == 0);

  process.replaced = 0;  // The `exec` has failed.
  perf.source.update();
  CHECK(slot.perf_signal == kSpareSignal);
  CHECK(process.replaced == 0);
}

TEST_CASE("ticks are in step with work only if chance cannot explain their number") {
  constexpr std::uint64_t kTick = 4 * kMillisecond;
  CHECK_FALSE(is_in_step_with_tick(230, kSecond, kTick));
  CHECK_FALSE(is_in_step_with_tick(0, 2 * kTick, kTick));
  CHECK(is_in_step_with_tick(150, kSecond, kTick));
  CHECK(is_in_step_with_tick(350, kSecond, kTick));
}

TEST_CASE("kernel time is labelled, and a system call is named only if the code shows it") {
  Driven<Timeline> cpu(Event::cpu);
  cpu.store.charge(account_in(cpu.store, Event::cpu, store::kPageFaultTag), 1, 1);
  cpu.store.charge(account_in(cpu.store, Event::cpu, store::kSystemCallTag), 1, 1);
  const report::Run run = cpu.look();
  CHECK(label_of(run, run.totals.at(0).labels, report::kCallLabel) == report::kPageFaultCall);
  CHECK(label_of(run, run.totals.at(1).labels, report::kCallLabel) == report::kUnknownCall);

#ifdef __x86_64__  // walk_aarch64_test.cpp has the other.
  const auto number = [](std::initializer_list<std::uint8_t> code) {
    SystemCallSite site{};
    std::ranges::copy(code, site.end() - code.size());
    return system_call_number(site).value_or(-1);
  };
  CHECK(number({0xb8, 0x3e, 0x01, 0, 0, 0x0f, 0x05}) == 318);
  CHECK(number({0x31, 0xc0, 0x0f, 0x05}) == 0);
  CHECK(number({0xb8, 1, 0, 0, 0, 0x8b, 0x7c, 0x24, 0x08, 0x0f, 0x05}) == 1);  // An argument follows.
  CHECK(number({0xb8, 9, 0, 0, 0, 0x41, 0xb8, 1, 0, 0, 0, 0x0f, 0x05}) == 9);  // One in r8d.
  CHECK(number({0xb8, 1, 0, 0, 0, 0x44, 0x89, 0xc8, 0x0f, 0x05}) == -1);       // The number is in r9d.
  CHECK(number({0xb8, 1, 0, 0, 0, 0x0f, 0x05, 0xc3, 0x0f, 0x05}) == -1);       // It is another call's.
  CHECK(number({0xb8, 1, 0, 0, 0, 0x90, 0x90}) == -1);
#endif
}

}  // namespace
}  // namespace stacktap::test
