// Copies a store, which targets may be writing to or may have scribbled on, into a Snapshot.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "core/store/named_frames.h"
#include "record/period/targets.h"
#include "report/model/snapshot.h"
#include "report/model/stack_interner.h"

namespace stacktap {

struct PlacedWait;

/// Weight that the recorder knows of, and no sample covers.
struct Uncovered {
  report::Marker marker;
  store::Id process = store::kNoId;
  pid_t tid = 0;  ///< In the target's namespace; 0 if not known.
  std::string thread_name;
  std::uint64_t weight = 0;
};

/// What the parts so far have accounted for, paused time included. The kernel's counts go back to the start.
struct Accounted {
  explicit Accounted(std::uint64_t start);

  /// Begins a period at `until`.
  void end_period();

  std::uint64_t period_start;  ///< CLOCK_MONOTONIC.
  std::uint64_t until;
  std::uint64_t to_date;  ///< Added to such a time, it gives the date.
  std::array<std::uint64_t, kEvents.size()> weight{};
  std::array<std::uint64_t, kEvents.size()> unsampled{};  ///< The part of `weight` that no sample covered.
  std::unordered_map<store::Id, std::uint64_t> cpu_by_process;
  /// By process: the tid and name of its one thread with samples in this period. The tid is 0 if there are several.
  std::unordered_map<store::Id, std::pair<pid_t, std::string>> only_threads;
  std::set<store::Id> generated_locations;  ///< Of this period.
};

/// A snapshot that stays good while the recorder goes on. Its timeline is not in order yet.
struct OpenSnapshot {
  report::Snapshot snapshot;
  OpenFiles files;
};

class SnapshotBuilder {
 public:
  /// Adds the events and totals of `view`, a part in the targets' store, which begins where `before` ends. What only
  /// the kernel's counts know of is left to the last part of a period.
  SnapshotBuilder(Targets& targets, const store::Store& view, const Accounted& before, std::uint64_t end,
                  Part part = Part::last);

  [[nodiscard]] const store::Store& store() const { return store_; }
  /// On CLOCK_MONOTONIC. The times of every part count from the start of its period.
  [[nodiscard]] std::uint64_t start() const { return start_; }
  [[nodiscard]] std::uint64_t end() const { return accounted_.until; }
  [[nodiscard]] report::Run& run() { return snapshot_.run; }

  /// The run's entry for a thread, which gets `name` if it is new. `tid` is in the target's namespace.
  [[nodiscard]] report::Index thread(store::Id process_id, pid_t tid, const std::string& name);

  /// The account's event, stack, thread and labels, as the snapshot has them.
  [[nodiscard]] report::Total empty_total(const store::Account& account);
  /// Adds to one of the store's totals, in the snapshot alone.
  void add_to_total(store::Id id, std::uint64_t samples, std::uint64_t weight);
  void add_timeline(const std::deque<store::TimelineRecord>& timeline);
  /// The run's timeline gets its sample, and is left out of order.
  void add_trace(const store::TraceRecord& record);
  void add_wait(const PlacedWait& placed);
  /// `uncovered` is of the whole period.
  void add_uncovered_cpu(const Uncovered& uncovered);

  /// Adds `known_extra`, and whatever else is missing from `at_least`, to a counter as unsampled. Both count from the
  /// start of the profile.
  void add_unsampled_count(Event event, std::uint64_t at_least, std::uint64_t known_extra);

  /// Adds the CPU time that nothing covers as unsampled. Makes the CPU samples the running part of `wall`, and keeps
  /// them as `cpu` only if that was asked for. Call it once.
  [[nodiscard]] OpenSnapshot finish();
  /// With this part, once it is finished.
  [[nodiscard]] const Accounted& accounted() const { return accounted_; }

 private:
  using Index = report::Index;

  [[nodiscard]] std::uint64_t since_start(std::uint64_t time) const;
  void add_events();
  void add_totals();
  void add_unsampled_cpu();
  void add_cpu_without_samples(const Uncovered& uncovered);
  [[nodiscard]] std::optional<int> system_call_at(store::Id stack);
  void add_live_totals();
  [[nodiscard]] Index labels(const store::Account& account);
  [[nodiscard]] Index module(store::Id id);
  [[nodiscard]] Index location(store::Id id);
  [[nodiscard]] report::SnapshotLocation named_location(store::NamedPlace place);
  [[nodiscard]] Index marker_stack(report::Marker marker, Index parent);
  [[nodiscard]] Index stack(store::Id id);
  [[nodiscard]] Index process(store::Id id);
  /// Has the symbolizer name the first label of a set after the variable at a location.
  void name_after(Index labels, store::Id variable);
  [[nodiscard]] Index marker_location(report::Marker marker);

  const store::Store& store_;
  const TrackedProcesses& tracked_;
  ModuleFiles& module_files_;
  Part part_;
  std::uint64_t start_;
  report::Snapshot snapshot_;
  OpenFiles files_;
  std::array<Index, kEvents.size()> events_{};
  Index live_event_ = report::kNone;
  Index objects_event_ = report::kNone;
  Index holders_event_ = report::kNone;
  std::map<std::tuple<Event, std::uint64_t, std::optional<int>, store::Id>, Index> labels_;
  std::map<std::string, Index> modules_by_build_id_;
  std::unordered_map<store::Id, Index> modules_;
  std::vector<Index> locations_;  ///< By the store's id.
  std::unordered_map<store::Id, Index> functions_;
  std::unordered_map<store::Id, std::optional<int>> calls_;  ///< By location.
  std::unordered_map<store::Id, Index> processes_;
  std::map<report::Marker, Index> markers_;
  std::map<std::pair<store::Id, pid_t>, Index> threads_;
  std::map<std::array<store::Id, 2>, Index> stretches_;
  report::StackInterner tree_;
  std::vector<Index> stacks_;  ///< By the store's id.
  std::vector<Index> totals_;
  Accounted accounted_;
  std::uint64_t& cpu_ = accounted_.weight[index_of(Event::cpu)];
};

}  // namespace stacktap
