// Memory for a hook that starts a program. The heap is out of bounds there, and the stack may be small.
#pragma once

#include <cstddef>

namespace stacktap::agent {

/// Async-signal-safe. A child of `vfork` that calls `exec` never runs the destructor, and leaves the memory mapped in
/// its parent; a later ScratchMemory frees that.
class ScratchMemory {
 public:
  explicit ScratchMemory(std::size_t size) noexcept;
  ~ScratchMemory();
  ScratchMemory(const ScratchMemory&) = delete;
  ScratchMemory& operator=(const ScratchMemory&) = delete;

  /// Null if there is none.
  [[nodiscard]] char* data() const noexcept { return data_; }

  struct Loan;

 private:
  char* data_ = nullptr;
  std::size_t size_;
  Loan* loan_ = nullptr;
};

}  // namespace stacktap::agent
