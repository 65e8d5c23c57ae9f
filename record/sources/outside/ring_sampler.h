// Samples processes that have no agent. The kernel copies a thread's registers and the top of its stack to a ring, and
// the recorder walks the copy. Nothing is loaded into the process, and no thread is signalled or stopped.
#pragma once

#include "record/sources/outside/kernel_time.h"
#include "record/sources/outside/outside_source.h"
#include "record/sources/outside/perf_stream.h"
#include "record/sources/outside/program_image.h"

namespace stacktap {

/// It costs nothing until it is given a process.
class RingSampler final : public OutsideSource {
 public:
  explicit RingSampler(Targets& targets) : OutsideSource(targets, "perf events") {}

  void prepare(pid_t pid) override;
  void follow(pid_t pid, Since since) override;
  [[nodiscard]] bool is_following(pid_t pid) const override;

  void update() override;
  std::uint64_t sample() override;
  void catch_up() override;
  void fill(SnapshotBuilder& part) override;
  void forget_period(std::uint64_t time) override;
  void stop(std::uint64_t time) override;

 private:
  struct SampledThread : Thread {
    KernelTime kernel_time;
    /// By CPU and event, the perf event whose samples count. A thread that began while its process was being attached
    /// to may have its own, and another that it inherited.
    std::map<std::pair<std::uint32_t, Event>, std::uint64_t> event_ids;
  };
  struct Process {
    OutsideProcess facts;
    ProgramImage image;
    store::Id id = store::kNoId;  ///< It gets one at its first sample, or once the rings are read.
    bool has_agent = false;       ///< It was born with the events, and then attached to. The agent's samples count.
    std::uint64_t charged = 0;    ///< Of its CPU time.
    std::uint64_t cpu_at_kernel_check = 0;
    std::map<pid_t, SampledThread> threads;
  };

  [[nodiscard]] PerfStream& stream();
  void add_threads(pid_t pid);
  Process& adopt(pid_t pid, Since since);
  [[nodiscard]] store::Id id_of(Process& process);
  [[nodiscard]] SampledThread& thread_of(Process& process, pid_t tid);
  [[nodiscard]] std::uint64_t uncharged(const Process& process) const;

  void drain();
  void take(const perf::Record& record, std::uint32_t cpu);
  void take_birth(const perf::Record& record, const perf::Birth& birth);
  void take_exec(Process& process, const perf::Record& record, const std::string& name);
  void take_sample(Process& process, const perf::Record& record, const perf::Sample& taken, std::uint32_t cpu);
  [[nodiscard]] store::InternedStack walk(Process& process, const perf::Record& record, const perf::Sample& sample,
                                          Event event);
  void expect_python_sample(const perf::Record& record, Event event);
  void charge_cpu(Process& process, SampledThread& thread, const Sample& sample);
  void charge_kernel_time(bool of_all_threads);
  void count_losses();
  void count_ended_processes();

  std::optional<PerfStream> stream_;
  std::map<pid_t, Process> processes_;
  std::array<std::uint64_t, kEvents.size()> charged_{};
  std::array<std::uint64_t, kEvents.size()> unsampled_{};
  std::array<std::uint64_t, kEvents.size()> lost_{};
  std::uint64_t kernel_checked_at_ = 0;
  std::uint64_t next_kernel_check_ = 0;
  std::uint64_t cpu_before_ = 0;  ///< Of the processes that were attached to, with the children that they had reaped.
  bool has_uncounted_ends_ = false;
  std::uint64_t next_count_ = 0;
  std::uint64_t next_closing_ = 0;
  std::set<std::uint64_t> python_samples_due_;
  std::uint64_t python_busy_until_ = 0;
};

}  // namespace stacktap
