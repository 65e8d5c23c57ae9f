// Decides whether a program that is about to start gets the agent. Async-signal-safe, since `exec` is.
#pragma once

#include <fcntl.h>
#include <spawn.h>

#include "core/protocol/protocol.h"

namespace stacktap::agent {

struct Program {
  const char* name;
  bool search_path = false;
  int directory = AT_FDCWD;
  const posix_spawn_file_actions_t* actions = nullptr;  ///< They may change the directory.
  const pid_t* spawned = nullptr;                       ///< Where `posix_spawn` will put its pid.
};

class NewProgram {
 public:
  enum class Treatment : std::uint8_t {
    unchanged,
    missing,       ///< The call will fail.
    joins,         ///< It gets the agent and `ticket`.
    drops_preload  ///< Its environment preloads the agent, which cannot load there.
  };

  /// Tells the recorder of a program that gets no agent, so that it is sampled from outside. Leaves `errno` alone.
  NewProgram(const Program& program, char* const* environment, bool replaces_process) noexcept;

  /// It was to join, and will not. `why` is for the report.
  void cancel(std::optional<store::Notice> why = std::nullopt) noexcept;

  /// Once `posix_spawn` has succeeded.
  void note_spawned() const noexcept;

  Treatment treatment = Treatment::unchanged;
  protocol::Ticket::Text ticket;

 private:
  Treatment decide(char* const* environment, bool may_join, bool same_process) noexcept;
  void note(store::Notice why) noexcept;
  void send(store::Notice why, pid_t pid) const noexcept;

  const Program& program_;
  bool replaces_process_;
  std::optional<store::Notice> unsent_;  ///< It waits for the pid.
  bool is_expected_ = false;             ///< The recorder is waiting for it.
};

}  // namespace stacktap::agent
