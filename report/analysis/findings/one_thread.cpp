// One thread is saturated while the others of its process idle.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"
#include "report/analysis/weights.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report::rules {

namespace {

/// These keep idle threads of their own, which could not take the program's work.
bool has_managed_runtime(const Evidence& evidence) {
  static const Pattern kModules(R"(^(libjvm\.so|libnode\.so|node$))", "");
  const auto is_go = [](const std::string& name) { return name.starts_with("runtime.goexit"); };
  const auto is_runtime = [](const Module& module) { return kModules.found_in(file_name(module.path)); };
  return std::ranges::any_of(evidence.brief_names, is_go) || std::ranges::any_of(evidence.profile.modules, is_runtime);
}

}  // namespace

std::string one_thread(const Evidence& evidence) {
  constexpr double kSaturated = 0.9;
  constexpr double kMostForOthers = 0.15;
  constexpr std::size_t kFewestOthers = 2;  // One may be a main thread that only joins its worker.
  const Run& run = evidence.profile.run;
  const Activity& activity = run.activity;
  Weights<Index> wanted;  // On a CPU, or waiting for one.
  Weights<Index> used_by_process;
  Weights<Index> used;
  for (const Usage& usage : activity.usages) {
    if (usage.subject == Subject::process) used_by_process[usage.id] += usage.counts[Metric::cpu];
    if (usage.subject != Subject::thread || activity.threads[usage.id].name == kAgentThread) continue;
    wanted[usage.id] += usage.counts[Metric::cpu] + usage.counts[Metric::queued];
    used[usage.id] += usage.counts[Metric::cpu];
    used_by_process[activity.threads[usage.id].process] += usage.counts[Metric::cpu];
  }
  const Index busiest = heaviest_or(used, kNone);
  if (busiest == kNone || evidence.cores(wanted[busiest]) < kSaturated || activity.machine.cpus < 2) return "";
  const ThreadLife& thread = activity.threads[busiest];
  const auto others = static_cast<std::size_t>(std::ranges::count_if(activity.threads, [&](const ThreadLife& other) {
    return other.process == thread.process && other.tid != thread.tid && other.name != kAgentThread;
  }));
  const std::uint64_t rest = used_by_process[thread.process] - used[busiest];
  if (others < kFewestOthers || share(rest, used[busiest]) > kMostForOthers || has_managed_runtime(evidence)) return "";

  Blame blame;
  for (const Total& total : evidence.running) {
    if (total.thread != kNone && run.threads[total.thread].tid == thread.tid)
      blame.add(evidence.calls[total.stack], total.weight);
  }
  return fmt::format(
      "One thread, {}, is busy {} of the time{}; the other {} idle ({:.2f} cores together). -t shows each.",
      printable(thread.name), whole_percent(std::min(evidence.cores(wanted[busiest]), 1.0)),
      blame.describe(evidence.profile), format_count(others), evidence.cores(rest));
}

}  // namespace stacktap::report::rules
