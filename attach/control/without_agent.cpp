#include "attach/control/without_agent.h"

#include "attach/control/stop_sampler.h"
#include "attach/inject/inject.h"
#include "core/arch/native/platform.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/outside_rights.h"

namespace stacktap {
namespace {

using Since = OutsideSource::Since;

const char* why_no_agent(ProgramKind kind) {
  if (kind == ProgramKind::old_glibc) return "its glibc is older than 2.28";
  return kind == ProgramKind::is_static
             ? "it is statically linked"
             : "it is for musl or another C library, or is no readable " STACKTAP_ARCHITECTURE " program";
}

/// Waits for locks are read from the process's memory, so perf events alone would give such a plan nothing.
std::optional<Obstacle> obstacle_to_locks(const Plan& plan, pid_t pid) {
  const auto needs_more_than_perf = [](Event event) { return event == Event::lock || needs_agent(event); };
  return std::ranges::all_of(plan.events(), needs_more_than_perf) && plan.records(Event::lock)
             ? obstacle_to_reading(pid)
             : std::nullopt;
}

}  // namespace

OutsideSource& outside_source_for(Recorder& recorder) {
  const bool stops = recorder.targets.plan().outside == Outside::by_stops;
  return stops ? recorder.add_source<StopSampler>(recorder.targets) : recorder.outside();
}

void follow_from_outside(OutsideSource& outside, const Plan& plan, pid_t pid) {
  const auto find_obstacle = [&] { return obstacle_to_attaching(pid, plan.outside == Outside::by_stops); };
  auto obstacle = find_obstacle();
  for (const std::uint64_t start = now(); obstacle && obstacle->passing && now() - start < kSecond;) {
    sleep_for(kMillisecond);
    obstacle = find_obstacle();
  }
  if (!obstacle) obstacle = obstacle_to_locks(plan, pid);
  if (obstacle) refuse_to_attach(pid, *obstacle);
  try {
    outside.follow(pid, Since::now);
  } catch (const std::runtime_error& error) {
    refuse_to_attach(pid, obstacle_to_asking(pid).value_or(Obstacle{error.what(), "See `stacktap doctor`"}));
  }
}

bool calls_for_outside(pid_t pid) {
  return !obstacle_to_attaching(pid, false) && proc::Status(proc::living_thread(pid)).number("TracerPid") == 0;
}

void stand_in_for_agent(OutsideSource& outside, pid_t pid, const Obstacle& obstacle) {
  if (!calls_for_outside(pid) || obstacle.cause.starts_with(kOtherAgent) || obstacle_to_locks(outside.plan(), pid))
    refuse_to_attach(pid, obstacle);
  try {
    outside.stand_in(pid, Since::now, proc::name_of(pid), obstacle.cause);
  } catch (const std::runtime_error& error) {
    refuse_to_attach(pid, {obstacle.cause, fmt::format("{}.\nWithout the agent, {}", obstacle.way_out, error.what())});
  }
}

void check_launch(const Plan& plan, const std::string& program, ProgramKind kind) {
  if (const auto obstacle = plan.outside == Outside::by_stops ? obstacle_to_tracing_launched() : std::nullopt)
    fail("cannot stop the threads of {}: {}.", program, *obstacle);
  if (plan.outside != Outside::where_needed || kind == ProgramKind::preloadable || kind == ProgramKind::privileged)
    return;
  if (const auto obstacle = plan.works_from_outside() ? obstacle_to_outside() : events_that_need_agent(plan))
    fail("cannot profile {}: {}.\nWithout the agent, {}.", program, why_no_agent(kind), *obstacle);
}

void follow_launched(OutsideSource& outside, Targets& targets, pid_t pid, ProgramKind kind) {
  if (targets.plan().outside != Outside::where_needed) return outside.follow(pid, Since::birth);
  outside.stand_in(pid, Since::birth, proc::name_of(pid), why_no_agent(kind));
}

}  // namespace stacktap
