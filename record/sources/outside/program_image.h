// The code of one program in one process, as perf's records announce it. By the time that its samples are walked, the
// process may have ended, or run another program. So the code is read from the files.
#pragma once

#include "record/processes/outside_stacks.h"

namespace stacktap {

/// The target chose the path, so that is opened with its rights, in its `root`. Empty if nothing has the mapping's
/// file.
[[nodiscard]] Fd open_mapped_file(pid_t pid, const proc::Mapping& mapping, const TrackedProcesses& processes,
                                  const Fd& root);

class ProgramImage {
 public:
  /// One with no code yet.
  ProgramImage(pid_t pid, const TrackedProcesses& processes);

  /// For the child of a `fork`. The two share what is learnt of their code, until either maps more. A server that forks
  /// for each request would otherwise have its rules worked out each time.
  [[nodiscard]] ProgramImage copy_for(pid_t child);
  /// For the program that an `exec` loads.
  [[nodiscard]] ProgramImage successor() const;

  void add(const proc::Mapping& mapping);
  /// Adds what /proc shows, for a process whose records did not all come.
  void read_mappings();
  [[nodiscard]] bool has_code() const { return !mappings_.empty(); }

  [[nodiscard]] OutsideStacks::Reader& reader();
  /// If the reader is a parent's, and has met Python there, the next is this process's own. Returns whether it was.
  bool stop_sharing_heap();

 private:
  ProgramImage(pid_t pid, const TrackedProcesses& processes, std::shared_ptr<const Fd> root)
      : pid_(pid), processes_(&processes), root_(std::move(root)) {}

  pid_t pid_;
  const TrackedProcesses* processes_;
  std::shared_ptr<const Fd> root_;  ///< The root directory of the first of its ancestors that was seen.
  std::vector<proc::Mapping> mappings_;
  std::shared_ptr<OutsideStacks::Reader> reader_;  ///< Most short processes never get a sample, and so need none.
};

}  // namespace stacktap
