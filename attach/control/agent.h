// Finds the agent in a process, brings it there, and sends it away.
#pragma once

#include "attach/control/client.h"
#include "attach/inject/inject.h"

namespace stacktap {

/// `ask`, but it says at once that a stopped process will not answer.
std::optional<Answer> ask_agent(pid_t pid, protocol::Command command);

/// `ask`, after injecting the agent unless it listens already. A process that is starting, or that execs meanwhile, is
/// tried again. Throws with the cause and the way out.
Answer ask_or_inject(pid_t pid, const protocol::Request& request, int fd, const InjectOptions& options);

/// Detaches from a process and its descendants, and returns from how many.
int detach_tree(pid_t pid);

}  // namespace stacktap
