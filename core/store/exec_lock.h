// Keeps a process from calling `exec` while the recorder opens a perf event on it.
//
// `perf_event_open` lets a waiting `exec` go on before it has put the new event on its owner's list. If the event has
// `remove_on_exec`, that `exec` takes it off the list, and the kernel oopses (seen on Linux 6.1).
#pragma once

#include "core/store/records.h"

namespace stacktap::store {

/// The values of `ProcessRecord::replaced`, besides 0.
inline constexpr std::uint32_t kInExec = 1;
inline constexpr std::uint32_t kExecHeldBack = 2;

/// For the agent. False while the recorder holds the process back.
[[nodiscard]] inline bool try_to_begin_exec(ProcessRecord& process) noexcept {
  std::uint32_t seen = 0;
  return process.replaced.compare_exchange_strong(seen, kInExec) || seen != kExecHeldBack;
}

/// For the recorder, around `perf_event_open`.
class ExecHeldBack {
 public:
  explicit ExecHeldBack(ProcessRecord& process) noexcept : process_(process), holds_(exchange(0, kExecHeldBack)) {}
  ~ExecHeldBack() { exchange(kExecHeldBack, 0); }
  ExecHeldBack(const ExecHeldBack&) = delete;
  ExecHeldBack& operator=(const ExecHeldBack&) = delete;

  /// False if an `exec` has begun.
  explicit operator bool() const noexcept { return holds_; }

 private:
  bool exchange(std::uint32_t from, std::uint32_t to) noexcept {
    return process_.replaced.compare_exchange_strong(from, to);
  }

  ProcessRecord& process_;
  bool holds_;
};

}  // namespace stacktap::store
