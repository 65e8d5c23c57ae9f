#include "attach/control/attachments.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include "attach/control/without_agent.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/listeners.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

/// Such a child must not share a store with its parent, who could read and write it.
bool has_more_privileges(pid_t child, pid_t parent) {
  const proc::Status above(parent);
  const proc::Status below(child);
  const bool may_be_anyone = above.number("Uid") == 0 || (above.number("CapPrm", 16) & CAP_TO_MASK(CAP_SETUID)) != 0;
  return (!may_be_anyone && !below.ended() && below.number("Uid") != above.number("Uid")) ||
         (proc::runs_privileged_program(child) && !proc::runs_privileged_program(parent));
}

/// LeakSanitizer traces its process as that exits, and fails if another tracer holds a thread then. So a young child
/// that may have it, as its terabytes of shadow memory tell, gets a second to end by itself.
void spare_leak_check(pid_t child) {
  constexpr std::uint64_t kShadowSize = std::uint64_t{1} << 40U;
  const auto is_shadow = [](const proc::Mapping& mapping) { return mapping.end - mapping.start >= kShadowSize; };
  if (!is_younger(child, kSecond) || std::ranges::none_of(proc::mappings_of(child), is_shadow)) return;
  while (is_younger(child, kSecond) && proc::living_thread(child) != 0) sleep_for(5 * kMillisecond);
}

}  // namespace

Attachments::Attachments(Recorder& recorder) : recorder_(recorder), outside_(outside_source_for(recorder)) {}

Attachments& Attachments::attach(Recorder& recorder, const std::vector<pid_t>& pids, const InjectOptions& options) {
  auto& source = recorder.add_source<Attachments>(recorder);
  std::vector<std::string> commands;
  for (const pid_t pid : pids) {
    const std::string command = proc::command_line_of(pid);
    if (std::ranges::count(commands, command) == 0) commands.push_back(command);
    if (source.has_joined(pid)) continue;
    recorder.targets.processes.add_root(pid);
    source.attach_tree(pid, options);
  }
  recorder.targets.command = fmt::to_string(fmt::join(commands, "; "));
  return source;
}

bool Attachments::has_joined(pid_t pid) {
  recorder_.targets.processes.update();
  return recorder_.targets.processes.living().contains(pid);
}

void Attachments::attach_tree(pid_t pid, const InjectOptions& options) {
  if (!recorder_.listen_for(pid)) {
    fail(
        "process {} is already being profiled by another stacktap (pid {}). See that profile with `stacktap dump {}`, "
        "or end it with `stacktap stop {}`",
        describe_process(pid), protocol::peer_of(connect_to_recorder(pid).get()).pid, pid, pid);
  }
  attach_one(pid, options);
  // The threads get their timers before the other sources take their first look at each.
  recorder_.targets.processes.update();
  update();
  // That look is slow with thousands of threads, and only perf events need it before sampling can begin.
  constexpr std::uint64_t kManyThreads = 2000;
  const Plan& plan = recorder_.targets.plan();
  const bool has_agent = !attachments_.empty() && attachments_.back().pid() == pid;
  if (!has_agent || plan.has_counters() || plan.has_span || proc::Status(pid).number("Threads") < kManyThreads)
    recorder_.update();
  if (plan.follows_children) attach_children(pid, options);
}

void Attachments::attach_one(pid_t pid, const InjectOptions& options) {
  if (recorder_.targets.plan().outside != Outside::where_needed)
    return follow_from_outside(outside_, recorder_.targets.plan(), pid);
  try {
    attachments_.emplace_back(pid, recorder_.targets.store_file.get(), options, outside_);
  } catch (const Refusal& refusal) {
    stand_in_for_agent(outside_, pid, refusal.obstacle);
  }
}

void Attachments::attach_children(pid_t parent, const InjectOptions& options) {
  for (const pid_t child : children_to_profile(parent)) {
    if (has_joined(child)) continue;  // It was born into the profile.
    if (has_more_privileges(child, parent)) {
      recorder_.targets.notices.add(
          fmt::format("A child is not profiled: process {} has privileges that its parent lacks. Profile it by itself.",
                      describe_process(child)));
      continue;
    }
    if (recorder_.targets.plan().outside == Outside::where_needed) spare_leak_check(child);
    try {
      attach_tree(child, {options.trust_seccomp, 300 * kMillisecond, true});
    } catch (const std::runtime_error& error) {
      const std::string_view message = error.what();
      if (has_joined(child) || proc::living_thread(child) == 0) continue;
      recorder_.targets.notices.add(fmt::format("A child is not profiled: {}", message.substr(0, message.find('\n'))));
      attach_children(child, options);
    }
  }
}

void Attachments::catch_up_with_threads() {
  const std::uint64_t deadline = now() + 2 * kSecond;
  for (; now() < deadline && std::ranges::any_of(attachments_, &Attachment::is_catching_up); recorder_.update())
    sleep_for(kMillisecond);
}

void Attachments::update() {
  for (Attachment& attachment : attachments_) attachment.update(recorder_.targets.store, recorder_.targets.processes);
}

void Attachments::fill(SnapshotBuilder& part) {
  for (const Attachment& attachment : attachments_) {
    for (const Uncovered& uncovered : attachment.uncovered()) part.add_uncovered_cpu(uncovered);
  }
}

void Attachments::forget_period(std::uint64_t /*time*/) {
  for (Attachment& attachment : attachments_) attachment.forget_uncovered();
}

void Attachments::wind_down() {
  const Plan& plan = recorder_.targets.plan();
  if (!plan.records(Event::cpu) || plan.records(Event::trace)) return;
  for (Attachment& attachment : attachments_) attachment.wind_down();
}

void Attachments::stop(std::uint64_t /*time*/) {
  for (const Attachment& attachment : attachments_) attachment.stop();
}

}  // namespace stacktap
