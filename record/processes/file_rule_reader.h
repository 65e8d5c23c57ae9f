// Answers the walks that ask for a module's unwind rules from its files.
#pragma once

#include <set>

#include "record/processes/module_files.h"
#include "record/system/work_queue.h"

namespace stacktap {

/// Files are read on another thread, since finding a debug file can take long.
class FileRuleReader {
 public:
  FileRuleReader(const store::Store& store, const TrackedProcesses& processes, ModuleFiles& modules)
      : store_(store), processes_(processes), modules_(modules) {}

  void update();
  /// Asks for a module's rules, and waits for them. They lie in the store.
  [[nodiscard]] std::span<const std::byte> rules_of(store::Id module);
  /// Returns once nothing more is written to the store.
  void finish() { reading_.wait(); }

 private:
  const store::Store& store_;
  const TrackedProcesses& processes_;
  ModuleFiles& modules_;
  std::set<store::Id> taken_in_;
  std::size_t bytes_used_ = 0;  ///< For the other thread.
  WorkQueue reading_;
};

}  // namespace stacktap
