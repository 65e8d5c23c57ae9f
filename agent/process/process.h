// What the agent knows of the process that it lives in.
#pragma once

#include <atomic>
#include <cerrno>

#include "agent/sample/kernel.h"
#include "core/protocol/program_file.h"

namespace stacktap::agent {

struct HostProcess {
  std::atomic<pid_t> pid = 0;  ///< 0 until the agent is set up.
  std::uint64_t pid_namespace = 0;
  bool interposed = false;
  std::atomic<bool> dormant = false;   ///< Detached, or under a filter: the hooks add nothing, not one system call.
  std::atomic<bool> filtered = false;  ///< Dormant for good.
  std::atomic<pid_t> unfollowed_child = 0;  ///< A process whose filter forbids loading the agent after an `exec`.
  std::atomic<pid_t> traced_child = 0;      ///< A child of `vfork` that its parent traces.
};
inline constinit HostProcess host;

/// The agent's own file, or empty if it was loaded from memory.
[[nodiscard]] const char* library_path() noexcept;
/// What an item of LD_PRELOAD that names the agent ends with.
[[nodiscard]] std::string_view library_name() noexcept;

/// Looks up all that a handler or a hook may need later. False if this glibc lacks something.
bool set_up_process() noexcept;

/// False also in a child of `vfork` or `clone`, which must leave the agent's state alone.
[[nodiscard]] inline bool is_active() noexcept { return !host.dormant && host.pid != 0 && host.pid == own_pid(); }

/// Keeps what the agent does from showing in `errno`.
class ErrnoKept {
 public:
  ErrnoKept() noexcept = default;
  ~ErrnoKept() { errno = saved_; }
  ErrnoKept(const ErrnoKept&) = delete;
  ErrnoKept& operator=(const ErrnoKept&) = delete;

 private:
  int saved_ = errno;
};

}  // namespace stacktap::agent
