// What the recorder and its sources share: the store, and what is known of the processes that write to it.
#pragma once

#include "record/period/notices.h"
#include "record/processes/module_files.h"
#include "record/processes/outside_stacks.h"

namespace stacktap {

/// Whether more parts of a period follow.
enum class Part : std::uint8_t { inner, last };

/// For the thread that samples.
struct Targets {
  /// Maps the store in `file`, for this object's lifetime. Throws if it is none.
  explicit Targets(Fd file);
  ~Targets();
  Targets(const Targets&) = delete;
  Targets& operator=(const Targets&) = delete;

  [[nodiscard]] const Plan& plan() const { return store.settings().plan; }
  [[nodiscard]] protocol::Ticket ticket() const;

  /// Has the targets write to the next part, and returns a view of the one that this closes, which nobody adds to any
  /// more. The view before that one becomes useless.
  store::Store turn_part(Part closing);

  /// Returns once each thread that is adding to the store has done so. It gives up on one that is stopped, and on any
  /// after two seconds.
  void wait_for_writers() const;

  Fd store_file;
  store::Store store;  ///< A view of the current part.
  std::string command;
  TrackedProcesses processes{store, store_file};
  ModuleFiles modules{store, processes};
  FileRuleReader file_rules{store, processes, modules};
  OutsideStacks stacks{store, processes, file_rules};
  Notices notices;
};

/// A store for a profile that this process will record.
[[nodiscard]] Fd make_store(const Plan& plan);

}  // namespace stacktap
