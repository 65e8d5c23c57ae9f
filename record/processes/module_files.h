// Opens the files of a store's modules while they can still be found.
#pragma once

#include <sys/stat.h>

#include <ctime>
#include <map>
#include <tuple>

#include "record/processes/tracked_processes.h"
#include "report/model/snapshot.h"

namespace stacktap {

class ModuleFiles {
 public:
  ModuleFiles(const store::Store& store, const TrackedProcesses& processes) : store_(store), processes_(processes) {}

  void update();

  /// Its descriptor stays this object's. An id that the store does not hold gives an empty module.
  [[nodiscard]] report::SnapshotModule describe(store::Id id);

 private:
  /// Where a process's `perf-PID.map` would be, and how to tell it from another user's or an earlier process's.
  struct JitMap {
    std::string path;
    uid_t owner = 0;
    std::time_t not_before = 0;
  };
  struct Module {
    report::SnapshotModule description;
    Fd file;
    struct stat opened {};
    JitMap jit_map;  ///< Only of generated code.
  };
  void take_in(store::Id id);
  static void open_jit_map(Module& module);
  static void open_image(const store::ModuleRecord& record, const TrackedProcess* process, pid_t tid, Module& module);
  /// A path that leads to the root directory of `tid`, even after its end; empty if that is this process's.
  std::string keep_root(pid_t tid);

  const store::Store& store_;
  const TrackedProcesses& processes_;
  std::map<store::Id, Module> modules_;
  std::map<std::tuple<std::uint64_t, dev_t, ino_t>, Fd> roots_;  ///< By mount namespace and directory.
  store::Id next_ = 1;
};

}  // namespace stacktap
