// Copies a store, which targets may be writing to or may have scribbled on, into a Snapshot.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "record/processes/tracked_processes.h"
#include "report/model/snapshot.h"

namespace stacktap {

/// Weight that the recorder knows of, and no sample covers.
struct Uncovered {
  report::Marker marker;
  store::Id process = store::kNoId;
  pid_t tid = 0;  ///< In the target's namespace; 0 if not known.
  std::string thread_name;
  std::uint64_t weight = 0;
};

/// A wait for a lock that has not ended.
struct OpenWait {
  store::Id total;
  std::uint64_t so_far;
};

/// What the periods so far have accounted for, paused time included. The kernel's counts go back to the start.
struct Accounted {
  std::uint64_t until = 0;  ///< CLOCK_MONOTONIC.
  std::array<std::uint64_t, kEvents.size()> weight{};
  std::array<std::uint64_t, kEvents.size()> unsampled{};  ///< The part of `weight` that no sample covered.
  std::unordered_map<store::Id, std::uint64_t> cpu_by_process;
};

class SnapshotBuilder {
 public:
  using DescribeModule = std::function<report::SnapshotModule(store::Id)>;

  /// Adds the store's events and totals.
  SnapshotBuilder(const store::Store& store, const TrackedProcesses& processes, DescribeModule describe_module,
                  const std::vector<OpenWait>& open_waits = {}, Accounted before = {});

  void add_timeline(const std::deque<store::TimelineRecord>& timeline);
  void add_uncovered_cpu(const Uncovered& uncovered);

  /// Adds what is missing from each process's CPU time, and then from `at_least` in all, as unsampled.
  void add_unsampled_cpu(std::uint64_t at_least);

  /// Adds `known_extra`, and whatever else is missing from `at_least`, to a counter as unsampled.
  void add_unsampled_count(Event event, std::uint64_t at_least, std::uint64_t known_extra);

  [[nodiscard]] report::Snapshot& snapshot() { return snapshot_; }

  [[nodiscard]] const Accounted& accounted() const { return accounted_; }

  /// Makes the CPU samples the running part of `wall`, and keeps them as `cpu` only if that was asked for.
  [[nodiscard]] report::Snapshot finish() &&;

 private:
  using Index = report::Index;

  void add_events();
  void add_totals(const std::vector<OpenWait>& open_waits);
  [[nodiscard]] report::Total empty_total(const store::Account& account);
  void add_live_totals();
  [[nodiscard]] Index labels(const store::Account& account);
  [[nodiscard]] Index module(store::Id id);
  [[nodiscard]] Index location(store::Id id);
  [[nodiscard]] Index marker_stack(report::Marker marker, Index parent);
  [[nodiscard]] Index stack(store::Id id);
  [[nodiscard]] Index process(store::Id id);
  [[nodiscard]] Index thread(store::Id process_id, pid_t tid, const std::string& name);
  [[nodiscard]] Index marker_location(report::Marker marker);

  const store::Store& store_;
  const TrackedProcesses& tracked_;
  DescribeModule describe_module_;
  report::Snapshot snapshot_;
  std::array<Index, kEvents.size()> events_{};
  Index live_event_ = report::kNone;
  Index objects_event_ = report::kNone;
  std::map<std::tuple<Event, std::uint64_t, store::Id>, Index> labels_;
  std::map<std::string, Index> modules_by_build_id_;
  std::unordered_map<store::Id, Index> modules_;
  std::unordered_map<store::Id, Index> locations_;
  std::unordered_map<store::Id, Index> processes_;
  std::map<report::Marker, Index> markers_;
  std::map<std::pair<report::Marker, Index>, Index> marker_stacks_;
  std::map<std::pair<store::Id, pid_t>, Index> threads_;
  std::vector<Index> stacks_;  ///< By the store's id.
  std::vector<Index> totals_;
  Accounted accounted_;
  std::uint64_t& cpu_ = accounted_.weight[index_of(Event::cpu)];
};

}  // namespace stacktap
