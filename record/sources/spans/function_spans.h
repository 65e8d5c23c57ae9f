// `--span`: times the calls of one function with hardware breakpoints, in whatever way its process is sampled.
#pragma once

#include <list>
#include <random>

#include "record/sources/outside/perf_records.h"
#include "record/sources/source.h"
#include "record/sources/spans/breakpoints.h"
#include "record/sources/spans/hit_budget.h"
#include "record/sources/spans/period_spans.h"
#include "record/system/deferred_suspend.h"

namespace stacktap {

class FunctionSpans final : public Source {
 public:
  FunctionSpans(Targets& targets, std::string function, const std::vector<std::string>& debug_directories);

  [[nodiscard]] FunctionLocator& locator() { return locator_; }
  /// For a process that is held at its first instruction, and that is not among the targets yet.
  void watch_early(pid_t pid);

  void update() override;
  std::uint64_t sample() override;
  void catch_up() override;
  void fill(SnapshotBuilder& part) override;
  void forget_part() override;
  void stop(std::uint64_t time) override;

 private:
  struct Process {
    pid_t pid = 0;
    Breakpoints* breakpoints = nullptr;
    std::uint64_t next_search = 0;
  };
  struct Thread {
    pid_t pid = 0;
    pid_t inner_tid = 0;
    std::string name;
    store::Id process = store::kNoId;
    bool has_ended = false;
    std::array<std::uint64_t, 4> last_hit{};  ///< Its CPU, address, stack pointer and event.
  };
  enum class State : std::uint8_t { watching, resting, paused };

  void search(Process& process, const TrackedProcess& tracked);
  [[nodiscard]] Breakpoints* inherited_by(pid_t pid) const;
  [[nodiscard]] Breakpoints* watch(pid_t pid);

  void drain();
  void take(const perf::Record& record, int cpu, bool is_whole);
  void take_hit(const perf::Record& record, const perf::Sample& sample, int cpu);
  [[nodiscard]] Breakpoints* owner_of(std::uint64_t event_id);
  void change_state(State state);
  void rest_while_suspended();
  void count_unwatched(std::uint64_t until);
  void keep_calls(std::uint64_t ended_before);
  [[nodiscard]] store::Id process_of(pid_t pid, std::uint64_t time) const;
  [[nodiscard]] report::Span& span();

  Targets& targets_;
  std::string function_;
  FunctionLocator locator_;
  std::string obstacle_;  ///< To any breakpoint here. Then the next two are empty.
  std::optional<CpuRings> rings_;
  std::optional<HitBudget> budget_;
  std::uint64_t hit_cost_ = 0;
  std::list<Breakpoints> breakpoints_;
  std::map<store::Id, Process> processes_;
  Process early_;
  std::map<pid_t, std::uint64_t> forks_;  ///< When those were born that inherited breakpoints.
  std::unordered_map<pid_t, Thread> threads_;
  std::optional<DeferredSuspend> suspend_;
  CallMatcher matcher_;
  PeriodSpans spans_;
  State state_ = State::watching;
  std::uint64_t unwatched_since_ = 0;
  std::uint64_t rest_until_ = 0;
  std::uint64_t next_sweep_ = 0;
  bool has_watched_ = false;
  bool has_warned_ = false;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace stacktap
