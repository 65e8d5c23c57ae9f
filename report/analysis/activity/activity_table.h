// A run's activity and samples, added up by step and by subject.
#pragma once

#include <functional>
#include <vector>

#include "report/analysis/activity/activity_query.h"
#include "report/analysis/request.h"

namespace stacktap::report {

/// Whom a row is about. What does not apply is kNone.
struct RowKey {
  Index process = kNone;  ///< In the run's activity.
  Index thread = kNone;   ///< In `ActivityTable::threads`.
  Index cpu = kNone;

  [[nodiscard]] Level level() const;
  auto operator<=>(const RowKey&) const = default;
};

/// How many got a CPU, and how many got one or waited for one.
struct Headcount {
  std::uint32_t ran = 0;
  std::uint32_t wanted = 0;
};

struct ActivityRow {
  RowKey key;
  Counts counts;
  KnownMetrics known;
  std::uint64_t watched = 0;  ///< The time that its CPUs' counters cover, summed over those CPUs.
  Headcount processes;
  Headcount threads;
  Index hottest = kNone;  ///< The function with the most self weight.
};

struct ActivityStep {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  ActivityRow total;              ///< Whether or not `rows` has it.
  std::vector<ActivityRow> rows;  ///< Those that the query asks for, in its order.
};

class ActivityTable {
 public:
  /// Throws if the profile has no activity, or if there would be too many steps.
  ActivityTable(const Request& request, const ActivityOptions& options, const FilterOptions& filter);

  void for_each_step(const std::function<void(const ActivityStep&)>& visit) const;

  [[nodiscard]] const ActivityQuery& query() const { return query_; }
  /// The activity's threads, and then those that only samples tell of.
  [[nodiscard]] const std::vector<ThreadLife>& threads() const { return threads_; }
  /// Of the thread or process, in any bytes; empty for other rows.
  [[nodiscard]] std::string_view name_of(RowKey key) const;

 private:
  class StepBuilder;

  /// What the samples of one thread that end in one function add to.
  struct Site {
    Index function = kNone;
    Index thread = kNone;
    bool is_shown = false;     ///< Its event is the one that names the hottest function.
    bool is_cpu_time = false;  ///< Its weight is time on a CPU.
    auto operator<=>(const Site&) const = default;
  };

  [[nodiscard]] std::vector<Index> link_threads();
  void find_sites();

  const Request& request_;
  const Run& run_;
  ActivityQuery query_;
  bool is_filtered_;  ///< By `--thread`.
  std::vector<ThreadLife> threads_;
  std::vector<bool> is_selected_;  ///< By thread: whether `--thread` leaves it.
  std::vector<Site> sites_;        ///< Sorted, so that those of a function lie together.
  std::vector<Index> site_of_total_;
  KnownMetrics known_in_total_;
  bool has_cpu_samples_ = false;
};

}  // namespace stacktap::report
