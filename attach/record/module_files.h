// Opens the files of a store's modules while they can still be found.
#pragma once

#include <map>

#include "attach/record/tracked_processes.h"
#include "report/model/snapshot.h"

namespace stacktap {

class ModuleFiles {
 public:
  ModuleFiles(const store::Store& store, const TrackedProcesses& processes) : store_(store), processes_(processes) {}

  void update();

  /// Its descriptor stays this object's. An id that the store does not hold gives an empty module.
  [[nodiscard]] report::SnapshotModule describe(store::Id id);

 private:
  struct Module {
    report::SnapshotModule description;
    Fd file;
  };
  void take_in(store::Id id);

  const store::Store& store_;
  const TrackedProcesses& processes_;
  std::map<store::Id, Module> modules_;
  store::Id next_ = 1;
};

}  // namespace stacktap
