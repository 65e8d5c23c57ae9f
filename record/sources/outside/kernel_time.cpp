#include "record/sources/outside/kernel_time.h"

#include <fmt/core.h>

#include "record/system/procfs.h"

namespace stacktap {
namespace {

std::uint64_t system_time_of(pid_t pid, pid_t tid) {
  constexpr int kSystemTimeField = 15;
  return proc::stat_number(proc::read(pid, fmt::format("task/{}/stat", tid)), kSystemTimeField) * proc::tick();
}

}  // namespace

void KernelTime::start_from_now(pid_t pid, pid_t tid) {
  covered_ = cpu_ = proc::schedule_of(tid).value_or(proc::Schedule{}).cpu;
  system_at_start_ = system_time_of(pid, tid);
}

bool KernelTime::is_due() {
  constexpr std::uint32_t kIdleTurn = 8;
  const std::uint32_t checks = idle_checks_++;
  return checks < 2 || checks % kIdleTurn == 0;
}

std::uint64_t KernelTime::measure(pid_t pid, pid_t tid, std::uint64_t slack, std::uint64_t most) {
  const auto schedule = proc::schedule_of(tid);
  if (!schedule) return 0;
  if (std::exchange(cpu_, schedule->cpu) != cpu_) idle_checks_ = 0;
  if (cpu_ <= covered_ + slack) return 0;
  // The kernel's count is itself an estimate, from its ticks, and is rounded down.
  const std::uint64_t system = std::max(system_time_of(pid, tid), system_at_start_) - system_at_start_;
  const std::uint64_t plausible = system == 0 ? 0 : system + system / 4 + proc::tick();
  const std::uint64_t time = std::min({cpu_ - covered_ - slack, plausible - std::min(plausible, measured_), most});
  covered_ += time;
  measured_ += time;
  return time;
}

}  // namespace stacktap
