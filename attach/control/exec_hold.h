// Holds a child at the first instruction of its next program, for work that must come before the program's own.
#pragma once

#include <sys/types.h>

namespace stacktap {

/// Without the right to trace, it holds nothing. If this process dies, the child goes on.
class ExecHold {
 public:
  /// `child` has not called `exec` yet.
  explicit ExecHold(pid_t child);
  ~ExecHold();
  ExecHold(const ExecHold&) = delete;
  ExecHold& operator=(const ExecHold&) = delete;

  /// Returns whether the child is held now, until this object's end.
  [[nodiscard]] bool wait();

 private:
  pid_t child_;
  bool is_traced_;
  long signal_ = 0;
};

}  // namespace stacktap
