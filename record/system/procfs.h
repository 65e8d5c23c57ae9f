// What /proc says of other processes. A process may end at any moment, so every reader has an answer for "gone".
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/protocol/protocol.h"
#include "report/files/credentials.h"

namespace stacktap::proc {

/// `/proc/ID/NAME`. A thread's id works too.
[[nodiscard]] std::string path(pid_t id, std::string_view name);

/// Empty if it cannot be read.
[[nodiscard]] std::string read_file(const std::string& file);
[[nodiscard]] std::string read_link(const std::string& link);
[[nodiscard]] inline std::string read(pid_t id, std::string_view name) { return read_file(path(id, name)); }
/// Of one thread. With thousands that is faster than by its id alone, since listing them has made the directories.
[[nodiscard]] std::string read(pid_t pid, pid_t tid, std::string_view name);

/// A number under /proc/sys, such as `kernel/yama/ptrace_scope`.
[[nodiscard]] std::optional<int> setting(std::string_view name);

class Status {
 public:
  explicit Status(pid_t id) : text_(read(id, "status")) {}
  Status(pid_t pid, pid_t tid) : text_(read(pid, tid, "status")) {}
  [[nodiscard]] static Status parse(std::string text) { return Status(std::move(text)); }

  [[nodiscard]] bool exists() const { return !text_.empty(); }
  /// Empty if there is no such field.
  [[nodiscard]] std::string_view text(std::string_view field) const;
  [[nodiscard]] std::vector<std::uint64_t> numbers(std::string_view field, int base = 10) const;
  /// The field's first number, or 0.
  [[nodiscard]] std::uint64_t number(std::string_view field, int base = 10) const;

  /// With a backslash before an `n` that stands for a newline, and before a backslash.
  [[nodiscard]] std::string_view name() const;
  /// `R`, `S`, `D`, `T`, `t`, `Z`; `X` if it is gone.
  [[nodiscard]] char state() const { return exists() ? text("State").front() : 'X'; }
  [[nodiscard]] bool ended() const { return state() == 'Z' || state() == 'X'; }
  /// The id in the innermost PID namespace; 0 if it is gone.
  [[nodiscard]] pid_t inner_id() const;
  /// Those that it opens files with; nullopt if it is gone.
  [[nodiscard]] std::optional<report::Credentials> credentials() const;

 private:
  explicit Status(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

[[nodiscard]] std::vector<pid_t> all_processes();
[[nodiscard]] std::vector<pid_t> threads_of(pid_t pid);
[[nodiscard]] std::vector<pid_t> children_of(pid_t pid);

/// A thread that has not ended, the first if possible; 0 if there is none. Much of /proc is empty for an ended one.
[[nodiscard]] pid_t living_thread(pid_t pid);

[[nodiscard]] std::string name_of(pid_t id);
[[nodiscard]] std::vector<std::string> arguments_of(pid_t pid);
[[nodiscard]] std::string command_line_of(pid_t pid);

/// Whether the process gained privileges when its program started, as a set-user-ID one does.
[[nodiscard]] bool runs_privileged_program(pid_t pid);

/// `kind` is `pid`, `net`, `mnt` or `user`. 0 if it may not be read.
[[nodiscard]] std::uint64_t namespace_of(pid_t pid, std::string_view kind);

[[nodiscard]] std::uint64_t own_pid_namespace();

/// A process whose namespace may not be read is taken to be in this one's if its ids say that it could be.
[[nodiscard]] protocol::ProcessKey key_of(pid_t pid);

/// The pid here of a process in any namespace below this one; 0 if it is gone.
[[nodiscard]] pid_t find_process(protocol::ProcessKey key);

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  std::uint64_t inode = 0;
  std::string path;  ///< Without the kernel's ` (deleted)`.

  [[nodiscard]] std::string_view file_name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};
[[nodiscard]] std::vector<Mapping> parse_mappings(std::string_view text);
[[nodiscard]] inline std::vector<Mapping> mappings_of(pid_t id) { return parse_mappings(read(id, "maps")); }
[[nodiscard]] const Mapping* mapping_at(const std::vector<Mapping>& mappings, std::uint64_t address);
[[nodiscard]] bool maps_memfd(pid_t id, std::uint64_t inode);

/// Puts `mapping` among `mappings`, which stay in order, in the place of whatever it covers.
void overlay(std::vector<Mapping>& mappings, const Mapping& mapping);

/// Field `number` of `stat`, counted as in proc(5), from 3 on; empty if the thread is gone.
[[nodiscard]] std::string_view stat_field(std::string_view stat, int number);
/// The same as a number; 0 if the thread is gone.
[[nodiscard]] std::uint64_t stat_number(std::string_view stat, int number);
/// 0 if the process is gone, or its parent is in a namespace above.
[[nodiscard]] inline pid_t parent_of(pid_t pid) { return static_cast<pid_t>(stat_number(read(pid, "stat"), 4)); }
/// Nanoseconds in the tick that /proc counts times in.
[[nodiscard]] std::uint64_t tick();

/// The number on the line of `text` whose first word is `key`.
[[nodiscard]] std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key);

/// Whether the kernel counts how long each thread waits for I/O and for pages.
[[nodiscard]] inline bool counts_delays() { return setting("kernel/task_delayacct") == 1; }

struct Schedule {
  std::uint64_t cpu = 0;     ///< Nanoseconds on a CPU.
  std::uint64_t waited = 0;  ///< Nanoseconds on a run queue.
  std::uint64_t turns = 0;
};
[[nodiscard]] std::optional<Schedule> schedule_of(pid_t tid);

/// Where a thread that is not running stopped.
struct BlockedAt {
  long number = -1;  ///< Of the system call; -1 outside of one.
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t sp = 0;
  std::uint64_t pc = 0;
};
/// nullopt for a thread that runs, or is gone.
[[nodiscard]] std::optional<BlockedAt> parse_blocked_at(std::string_view text);
[[nodiscard]] inline std::optional<BlockedAt> blocked_at(pid_t tid) { return parse_blocked_at(read(tid, "syscall")); }
[[nodiscard]] inline std::optional<BlockedAt> blocked_at(pid_t pid, pid_t tid) {
  return parse_blocked_at(read(pid, tid, "syscall"));
}

}  // namespace stacktap::proc
