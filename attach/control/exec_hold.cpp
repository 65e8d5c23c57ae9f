#include "attach/control/exec_hold.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

namespace stacktap {

ExecHold::ExecHold(pid_t child)
    : child_(child), is_traced_(ptrace(PTRACE_SEIZE, child, nullptr, long{PTRACE_O_TRACEEXEC}) == 0) {}

ExecHold::~ExecHold() {
  if (is_traced_) ptrace(PTRACE_DETACH, child_, nullptr, signal_);
}

bool ExecHold::wait() {
  siginfo_t change{};
  // Its end is left for whoever waits for it.
  if (!is_traced_ || waitid(P_PID, child_, &change, WEXITED | WSTOPPED | WNOWAIT) != 0 || change.si_code != CLD_TRAPPED)
    return false;
  const int event = change.si_status >> 8;
  if (event == 0) signal_ = change.si_status;
  return event == PTRACE_EVENT_EXEC;
}

}  // namespace stacktap
