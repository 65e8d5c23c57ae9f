// Much of a JVM's time is in its collector, or in its compilers.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"

namespace stacktap::report::rules {
namespace {

/// By its functions, or by the names of its threads where the JVM is stripped.
double share_of_jvm_part(const Evidence& evidence, const Pattern& functions, const Pattern& threads) {
  const Profile& profile = evidence.profile;
  const auto is_jvm = [](const Module& module) { return file_name(module.path) == "libjvm.so"; };
  if (evidence.cpu.samples < kLeastJudgedSamples || std::ranges::none_of(profile.modules, is_jvm)) return 0;
  std::vector<bool> matches;
  for (const Thread& thread : profile.run.threads) matches.push_back(threads.found_in(thread.name));
  std::uint64_t weight = 0;
  for (const Total& total : evidence.running)
    weight += total.thread != kNone && matches[total.thread] ? total.weight : 0;
  return std::max(share(weight, evidence.cpu.weight), evidence.time_in(functions).share);
}

}  // namespace

std::string garbage_collection(const Evidence& evidence) {
  constexpr double kLeastShare = 0.2;
  static const Pattern kFunctions(R"(^(WorkerThread::run|GangWorker::loop|GCTaskThread::run|ConcurrentGCThread::run)$|)"
                                  R"(^VM_(G1|Gen|Parallel|Serial|[XZ][A-Z]|Shenandoah|CGC_|CMS_|CollectFor)\w*::doit$)",
                                  "");
  static const Pattern kThreads(R"(^((Par)?GC Thread#|G1 |[XZ](Worker|Driver|Director)|Shenandoah ))", "");
  const double part = share_of_jvm_part(evidence, kFunctions, kThreads);
  if (part < kLeastShare) return "";
  return fmt::format(
      "{} of the CPU time is in the JVM's garbage collector. `jstat -gcutil PID` shows whether the heap is nearly "
      "full.",
      whole_percent(part));
}

std::string compilation(const Evidence& evidence) {
  constexpr double kLeastShare = 0.25;
  static const Pattern kFunctions("^CompileBroker::compiler_thread_loop$", "");
  static const Pattern kThreads("^(C[12]|JVMCI(-native)?) Co", "");
  const double part = share_of_jvm_part(evidence, kFunctions, kThreads);
  if (part < kLeastShare) return "";
  return fmt::format(
      "{} of the CPU time is in the JVM's compilers, as is usual while it warms up. --ignore CompileBroker leaves that "
      "out.",
      whole_percent(part));
}

}  // namespace stacktap::report::rules
