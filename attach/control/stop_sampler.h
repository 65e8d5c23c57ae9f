// `--outside=stops`: samples processes by stopping their running threads, and finds their children in /proc.
#pragma once

#include "attach/inject/thread_stopper.h"
#include "record/remote/program_watch.h"
#include "record/sources/outside/outside_source.h"

namespace stacktap {

class StopSampler final : public OutsideSource {
 public:
  explicit StopSampler(Targets& targets);

  void follow(pid_t pid, Since since) override;
  [[nodiscard]] bool is_following(pid_t pid) const override { return processes_.contains(pid); }
  void prepare(pid_t /*pid*/) override { adopts_orphans_ = true; }
  void permit_in_child() const override;

  void update() override;
  std::uint64_t sample() override;
  void fill(SnapshotBuilder& part) override;
  void stop(std::uint64_t /*time*/) override { stopper_.reset(); }

 private:
  struct Process {
    store::Id id;
    ProgramWatch program;
    std::uint64_t charged = 0;
    std::map<pid_t, Thread> threads;
  };

  void take(const StoppedSample& sample);
  void follow_children_of(pid_t parent);
  void follow_exec(pid_t pid, Process& process);

  std::optional<ThreadStopper> stopper_;
  std::unique_ptr<StoppedSample> received_ = std::make_unique<StoppedSample>();
  std::map<pid_t, Process> processes_;
  bool adopts_orphans_ = false;  ///< As under `run`.
  std::uint64_t next_search_ = 0;
};

}  // namespace stacktap
