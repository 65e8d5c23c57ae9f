// Activity in bounded memory. When it is full, old usages are joined into longer ones, so every sum stays exact.
#pragma once

#include <map>
#include <vector>

#include "report/model/activity.h"

namespace stacktap {

/// Times are on CLOCK_MONOTONIC. Processes and threads go by ids that are never used again.
class UsageLog {
 public:
  /// About 30 MB. A log with more subjects than a quarter of this keeps a few usages for each.
  static constexpr std::size_t kMostUsages = 200'000;

  explicit UsageLog(std::size_t most_usages = kMostUsages) : most_usages_(most_usages), limit_(most_usages) {}

  [[nodiscard]] std::uint32_t new_id() { return next_id_++; }
  /// Makes the entry if there is none.
  [[nodiscard]] report::ProcessLife& process(std::uint32_t id) { return processes_[id]; }

  void add(const report::Usage& usage);
  void add(const report::ThreadLife& thread, const report::Usage& usage);

  /// Of all that was ever added.
  [[nodiscard]] const report::Counts& total() const { return total_; }
  [[nodiscard]] std::uint64_t forgotten_until() const { return forgotten_until_; }

  /// With times counted from `from`.
  [[nodiscard]] report::Activity between(std::uint64_t from, std::uint64_t to) const;
  /// For a log that has been read up to now, and whose period goes on.
  void forget_all();
  /// What is added later counts as having come after `time`, so that consecutive spans lose nothing.
  void forget_before(std::uint64_t time);

 private:
  void make_room(std::uint64_t time);
  void fold_lightest_threads();
  void join_usages(std::uint64_t time, std::uint64_t fineness);

  std::size_t most_usages_;
  std::size_t limit_;
  std::uint64_t forgotten_until_ = 0;
  std::uint32_t next_id_ = 0;
  std::map<std::uint32_t, report::ProcessLife> processes_;
  std::map<std::uint32_t, report::ThreadLife> threads_;
  std::vector<report::Usage> usages_;
  report::Counts total_;
};

}  // namespace stacktap
