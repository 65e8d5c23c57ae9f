// Tells whether a process still runs the program that it ran.
#pragma once

#include "record/system/fd.h"
#include "record/system/procfs.h"

namespace stacktap {

/// An open `mem` file stays with the address space that it was opened on, and reads as empty once that is gone.
/// While it is there, reading its unmapped first page is an error.
[[nodiscard]] inline bool is_address_space_gone(const Fd& memory) {
  char byte = 0;
  return pread(memory.get(), &byte, 1, 0) == 0;
}

class ProgramWatch {
 public:
  explicit ProgramWatch(pid_t pid) {
    // In an `exec`, the thread that was found may end or change its id before its file is open.
    constexpr int kTries = 4;
    for (int tries = 0; !memory_ && tries < kTries; ++tries)
      memory_ = Fd::open(proc::path(proc::living_thread(pid), "mem"));
  }

  /// Whether it has called `exec` or ended since. False if its memory may not be read.
  [[nodiscard]] bool was_replaced() const { return is_address_space_gone(memory_); }

 private:
  Fd memory_;
};

}  // namespace stacktap
