// Opens the files of a store's modules while they can still be found.
#pragma once

#include <sys/stat.h>

#include <ctime>
#include <map>
#include <memory>
#include <tuple>

#include "record/processes/tracked_processes.h"
#include "report/model/snapshot.h"

namespace stacktap {

/// Keeps descriptors open for as long as a snapshot names them.
using OpenFiles = std::vector<std::shared_ptr<const Fd>>;

/// Reads the bytes that an ELF file has for the address `address`. False if it has not all of them.
[[nodiscard]] bool read_at_address(int file, std::uint64_t address, std::span<std::uint8_t> bytes);

/// A target chooses the paths, so they are opened with its rights. Only the kernel's own links are not.
class ModuleFiles {
 public:
  ModuleFiles(const store::Store& store, TrackedProcesses& processes) : store_(store), processes_(processes) {}

  void update();

  /// Adds its file to `files`. An id that the store does not hold gives an empty module.
  [[nodiscard]] report::SnapshotModule describe(store::Id id, OpenFiles& files);

 private:
  /// Where a process's `perf-PID.map` would be, and how to tell it from another user's or an earlier process's.
  struct JitMap {
    std::string path;
    uid_t owner = 0;
    std::time_t not_before = 0;
  };
  struct Module {
    report::SnapshotModule description;
    std::shared_ptr<const Fd> file = std::make_shared<Fd>();
    struct stat opened {};
    JitMap jit_map;  ///< Only of generated code.
  };
  void take_in(store::Id id);
  void open_jit_map(Module& module) const;
  [[nodiscard]] Fd open_path(const std::string& path, const std::string& root) const;
  [[nodiscard]] Fd open_image(const store::ModuleRecord& record, const TrackedProcess* process, pid_t tid,
                              report::SnapshotModule& description) const;
  /// A path that leads to the root directory of `tid`, even after its end; empty if that is this process's.
  std::string keep_root(pid_t tid);

  const store::Store& store_;
  TrackedProcesses& processes_;
  std::map<store::Id, Module> modules_;
  std::map<std::tuple<std::uint64_t, dev_t, ino_t>, Fd> roots_;  ///< By mount namespace and directory.
  store::Id next_ = 1;
};

}  // namespace stacktap
