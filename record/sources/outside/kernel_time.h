// Without a privilege, a perf event drops the samples that find a thread in the kernel. This measures that time: what
// the scheduler charged the thread and no sample covers, as far as the kernel's own count of system time bears it out.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace stacktap {

class KernelTime {
 public:
  /// For a thread that ran before it was sampled.
  void start_from_now(pid_t pid, pid_t tid);

  void add_sample(std::uint64_t weight) {
    covered_ += weight;
    idle_checks_ = 0;
  }

  /// Whether to `measure` in this round. A thread that has long been idle takes its turn seldom.
  [[nodiscard]] bool is_due();

  /// The time since the last call, but no more than `most`. `slack` is left for the next sample to cover.
  [[nodiscard]] std::uint64_t measure(pid_t pid, pid_t tid, std::uint64_t slack, std::uint64_t most);

 private:
  std::uint64_t covered_ = 0;  ///< Of the thread's CPU time since its start.
  std::uint64_t cpu_ = 0;
  std::uint64_t system_at_start_ = 0;
  std::uint64_t measured_ = 0;
  std::uint32_t idle_checks_ = 0;
};

}  // namespace stacktap
