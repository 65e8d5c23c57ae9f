// Adds profiles up.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/model/interned.h"
#include "report/model/profile.h"
#include "report/model/stack_interner.h"

namespace stacktap::report {

/// Holds what is distinct among the profiles added, plus their timelines. Events that differ in name or unit stay
/// apart. The result spans from the earliest start to the latest end.
class Merger {
 public:
  void add(const Profile& profile);
  [[nodiscard]] Profile finish() &&;

 private:
  std::vector<Index> add_events(const Run& run);
  std::vector<Index> add_threads(const Run& run);
  std::vector<Index> add_locations(const Profile& profile);
  std::vector<Index> add_stacks(const Profile& profile);
  std::vector<Index> add_totals(const Profile& profile);

  Interned<Event, std::string, std::string> events_;
  Interned<Process, std::int32_t, std::string> processes_;
  Interned<Thread, Index, std::int32_t, std::string> threads_;
  Interned<Labels, Labels> labels_;
  Interned<Module, std::string, std::string> modules_;
  Interned<std::string, std::string> files_;
  Interned<Function, Index, std::string, Index> functions_;
  Interned<Location, Index, std::uint64_t, std::vector<Index>, std::vector<SourceLine>> locations_;
  Interned<Total, Index, Index, Index, Index, bool> totals_;
  Interned<std::string, std::string> commands_;
  Interned<std::string, std::string> notes_;
  StackInterner stacks_;
  std::vector<TimedSample> timeline_;  ///< Times count from the Unix epoch until `finish`.
  std::uint64_t start_ = UINT64_MAX;
  std::uint64_t end_ = 0;
  std::size_t profiles_ = 0;
};

}  // namespace stacktap::report
