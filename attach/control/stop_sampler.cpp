#include "attach/control/stop_sampler.h"

#include <sys/prctl.h>

#include "attach/inject/preflight.h"
#include "record/remote/stack_copy.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

/// A stop takes tens of microseconds, and more where the tracer must wait for a CPU.
constexpr std::uint64_t kLeastStopInterval = kMillisecond;

std::uint64_t stop_interval(const Plan& plan) { return std::max(plan.interval(Event::cpu), kLeastStopInterval); }

}  // namespace

StopSampler::StopSampler(Targets& targets)
    : OutsideSource(targets, "stops with ptrace"), stopper_(std::in_place, stop_interval(targets.plan())) {}

// Yama lets a process trace its own descendants, and the tracer is the command's sibling.
void StopSampler::permit_in_child() const { prctl(PR_SET_PTRACER, getppid()); }

void StopSampler::follow(pid_t pid, Since since) {
  if (targets().plan().records(Event::cpu)) stopper_->add(pid, since == Since::birth);
  processes_.insert_or_assign(pid, Process{join(pid, since), ProgramWatch(pid)});
  if (const auto obstacle = obstacle_to_attaching(pid, true);
      obstacle && !obstacle->passing && !obstacle_to_asking(pid))
    targets().notices.add(
        fmt::format("{} cannot be stopped, so its time is [unsampled]: {}.", proc::name_of(pid), obstacle->cause));
}

void StopSampler::take(const StoppedSample& sample) {
  const auto known = processes_.find(sample.pid);
  if (known == processes_.end()) return;
  Process& process = known->second;
  StackCopy copy(sample.registers, std::span(sample.stack).first(sample.stack_size));
  const store::InternedStack stack = targets().stacks.intern(process.id, [&](RemoteWalker& walker) {
    const auto python = sample.python();
    RemoteStack walked = walker.walk_sample(sample.registers, copy, std::span(sample.chain).first(sample.chain_size),
                                            {python ? &*python : nullptr, [](bool is_unmoved) { return is_unmoved; }});
    if (!walked.rooted && sample.stack_size == sample.stack.size() && copy.was_too_short())
      targets().store.count_loss(Event::cpu, store::Loss::deeper_than_copy);
    if (walked.loss) targets().store.count_loss(Event::cpu, *walked.loss);
    return walked;
  });
  Thread& thread = process.threads[sample.tid];
  constexpr std::uint64_t kSamplesPerNameCheck = 16;
  if (std::exchange(thread.tid, sample.tid) == 0 || sample.time % kSamplesPerNameCheck == 0) {
    if (std::string name = proc::name_of(sample.tid); !name.empty()) rename(thread, std::move(name));
  }
  charge(process.id, thread,
         {Event::cpu, stack, sample.is_in_call ? store::kSystemCallTag : 0, sample.weight, sample.time});
  targets().processes.note_cpu_used(process.id, process.charged += sample.weight);
}

void StopSampler::follow_children_of(pid_t parent) {
  for (const pid_t child : children_to_profile(parent)) {
    if (is_following(child)) continue;
    follow(child, Since::birth);
    // This process is the child's ancestor, but the tracer is not, and only the command has named it.
    if (adopts_orphans_ && traceable() == Traceable::launched) {
      targets().notices.add(
          "Yama lets only the command be stopped, so the time of its children is [unsampled]. Run stacktap as root, or "
          "set kernel.yama.ptrace_scope to 0.");
    }
  }
}

void StopSampler::follow_exec(pid_t pid, Process& process) {
  if (!process.program.was_replaced() || proc::Status(proc::living_thread(pid)).text("VmSize").empty()) return;
  TrackedProcesses& tracked = targets().processes;
  tracked.note_exec(process.id, tracked.find(process.id)->cpu_at_start + process.charged);
  process = {join(pid, Since::birth), ProgramWatch(pid)};
}

void StopSampler::update() {
  while (stopper_->receive(*received_)) take(*received_);
  const TrackedProcesses& tracked = targets().processes;
  const std::size_t ended = std::erase_if(processes_, [&](const auto& entry) {
    if (tracked.find(entry.second.id)->handle) return false;
    return stopper_->remove(entry.first), true;
  });
  for (auto& [pid, process] : processes_) follow_exec(pid, process);
  if (!targets().plan().follows_children || (now() < next_search_ && ended == 0)) return;
  next_search_ = std::min(now() + 100 * kMillisecond, within_budget([this] {
                            if (adopts_orphans_) follow_children_of(getpid());
                            for (const auto& [pid, process] : processes_) follow_children_of(pid);
                          }));
}

std::uint64_t StopSampler::sample() { return now() + 2 * stop_interval(targets().plan()); }

void StopSampler::fill(SnapshotBuilder& part) {
  OutsideSource::fill(part);
  if (!targets().plan().records(Event::cpu)) return;
  part.run().notes.emplace_back(
      "Running threads were stopped for each sample. A stop can cut short a large writev, sendmsg, sendfile or "
      "getrandom, "
      "and children that end within some tens of milliseconds are missed.");
}

}  // namespace stacktap
