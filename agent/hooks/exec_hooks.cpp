#include "agent/hooks/exec_hooks.h"

#include <alloca.h>
#include <spawn.h>

#include <cstdarg>
#include <cstdio>

#include "agent/hooks/limit_hooks.h"
#include "agent/hooks/new_program.h"
#include "agent/hooks/scratch_memory.h"
#include "agent/hooks/signal_hooks.h"
#include "agent/patch/hook.h"
#include "agent/process/environment.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/profile.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/handler.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "agent/sample/trace_safety.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/protocol.h"
#include "core/store/exec_lock.h"

namespace stacktap::agent {
namespace {

using Strings = char* const*;

using Treatment = NewProgram::Treatment;

/// For its lifetime, the calling thread has the signal state that a new program should inherit.
class ProgramSignalState {
 public:
  explicit ProgramSignalState(bool replaces_process) noexcept : replaces_process_(replaces_process) {
    if (host.dormant || host.pid == 0) return;
    const ErrnoKept errno_kept;
    thread_ = is_active() ? this_thread : nullptr;
    if (thread_ == nullptr) {
      reveal_mask_in_child();
      if (replaces_process && host.pid != own_pid()) reveal_ignored_signals(true);
      return;
    }
    SignalsBlocked blocked;
    hidden_ = program_mask(*thread_, blocked.mask) & ~blocked.mask;
    blocked.mask |= hidden_;
    if (replaces_process) stop_sampling();
    if (replaces_process && hidden_ != 0) drop_pending_sample(*thread_, thread_->signal);
    // If SIGTRAP were ignored in earnest, a step of a trace that began before would end the process.
    if (program_uses_traps()) wait_until([] { return running_traces == 0; }, 1000);
    reveal_ignored_signals(true);
  }

  ~ProgramSignalState() {
    if (thread_ == nullptr) return;
    SignalsBlocked blocked;
    blocked.mask &= ~hidden_;
    const ErrnoKept errno_kept;
    reveal_ignored_signals(false);
    if (!replaces_process_) return;
    const ThreadHeld held(*thread_);
    const Session* session = current_session;
    if (session == nullptr) return;
    if (auto* record = session->record()) record->replaced = 0;
    retarget(*thread_, *session);
  }

  ProgramSignalState(const ProgramSignalState&) = delete;
  ProgramSignalState& operator=(const ProgramSignalState&) = delete;

 private:
  void stop_sampling() noexcept {
    const ThreadHeld held(*thread_);
    const Session* session = current_session;
    if (session == nullptr) return;
    disarm(*thread_);
    if (hidden_ != 0) wait_for_perf_to_leave(*thread_, *session, thread_->signal);
    if (auto* record = session->record(); record != nullptr && session->store.sampling()) {
      wait_until([&] { return store::try_to_begin_exec(*record) || !session->store.recorder_alive(); }, 1000);
      record->replaced = store::kInExec;
      record->cpu_at_end = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID);
    }
  }

  bool replaces_process_;
  ThreadState* thread_ = nullptr;
  Mask hidden_ = 0;
};

/// Calls `start(environment)` with a copy whose LD_PRELOAD lacks the agent.
template <class Start>
int start_without_agent(Strings environment, Start start) {
  std::size_t count = 1;
  while (environment[count - 1] != nullptr) ++count;
  const std::string_view preload = value_in(environment, kPreloadVariable) - kPreloadVariable.size() - 1;
  const ScratchMemory memory(count * sizeof(char*) + preload.size() + 1);
  if (memory.data() == nullptr) return start(environment);
  char** const copy = reinterpret_cast<char**>(memory.data());
  char* const text = reinterpret_cast<char*>(copy + count);
  std::ranges::copy(preload, text);
  std::replace_copy(environment, environment + count, copy, const_cast<char*>(preload.data()), text);
  remove_list_item(kPreloadVariable, library_name(), copy);
  return start(copy);
}

/// `call(environment)` is the real call. It fails as `exec` does if `replaces_process`, else as `posix_spawn` does.
template <class Call>
int start_program(const Program& program, Strings environment, bool replaces_process, Call call) {
  NewProgram child(program, environment, replaces_process);
  const auto start = [&](Strings with) {
    // A hard limit that was lowered cannot be raised again, so it is left alone for a call that is bound to fail.
    const ProgramAddressLimit limit(replaces_process && child.treatment != Treatment::missing);
    const ProgramSignalState signals(replaces_process);
    const int result = call(with);
    if (result == 0) child.note_spawned();
    return result;
  };
  if (child.treatment == Treatment::drops_preload) return start_without_agent(environment, start);
  if (child.treatment != Treatment::joins) return start(environment);

  const PreloadEnvironment preload(environment, library_path(), child.ticket.c_str());
  if (const ScratchMemory memory(preload.size()); memory.data() == nullptr) {
    child.cancel(store::Notice::child_no_store);
  } else if (const int result = start(preload.build(memory.data())); (replaces_process ? errno : result) == E2BIG) {
    child.cancel(store::Notice::child_too_long);
  } else {
    if (result != 0) child.cancel();
    return result;
  }
  return start(environment);
}

/// Calls `start(arguments, rest)` with the arguments of an `execl` as an array.
template <class Start>
int with_arguments(const char* first, va_list& list, Start start) {
  va_list counting;
  va_copy(counting, list);
  std::size_t count = 1;
  for (const char* argument = first; argument != nullptr; argument = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto* arguments = static_cast<const char**>(alloca(count * sizeof(char*)));
  arguments[0] = first;
  for (std::size_t i = 1; i < count; ++i) arguments[i] = va_arg(list, const char*);
  return start(const_cast<Strings>(arguments));
}

/// `system` and `popen` pass `environ` on from inside glibc, where no hook sees it. So the shell that they start is
/// told to replace itself with one that has the agent.
template <class Result, class Run>
Result run_in_shell(const char* command, Result failure, Run run) {
  constexpr std::size_t kLongestArgument = 128 * 1024;
  if (command == nullptr) return run(command);
  const Program shell{"/bin/sh"};
  NewProgram child(shell, environ, false);
  const ProgramSignalState signals(false);
  if (child.treatment != Treatment::joins) return run(command);

  const auto compose = [&](auto put) {
    const auto quoted = [&](std::string_view text) {
      put("'");
      for (const char& letter : text) put(letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
      put("'");
    };
    for (const auto& [name, item] :
         {std::pair{kPreloadVariable, std::string_view(library_path())}, std::pair{kAsanVariable, kAsanOption}}) {
      put(name), put("="), quoted(item), put("\"${"), put(name), put("+:$"), put(name), put("}\" ");
    }
    put(child.ticket.view()), put(" exec /bin/sh -c "), quoted(command), put(" sh");
  };
  std::size_t size = 1;
  compose([&](std::string_view text) { size += text.size(); });
  if (size > kLongestArgument) return child.cancel(store::Notice::child_too_long), run(command);
  const ScratchMemory memory(size);
  if (memory.data() == nullptr) return child.cancel(store::Notice::child_no_store), run(command);
  char* end = memory.data();
  compose([&](std::string_view text) { end = std::copy(text.begin(), text.end(), end); });
  const auto result = run(memory.data());
  if (result == failure) child.cancel();
  return result;
}

}  // namespace

STACKTAP_HOOK(int, execve, (const char* path, Strings arguments, Strings environment)) {
  return start_program({path}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(execve)(path, arguments, with); });
}

long exec_directly(int directory, const char* path, Strings arguments, Strings environment, std::optional<int> flags) {
  return start_program({path, false, directory}, environment, true, [&](Strings with) {
    errno = static_cast<int>(flags ? -raw_syscall(SYS_execveat, directory, path, arguments, with, *flags)
                                   : -raw_syscall(SYS_execve, path, arguments, with));
    return -1;
  });
}

STACKTAP_HOOK(int, execvpe, (const char* name, Strings arguments, Strings environment)) {
  return start_program({name, true}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(execvpe)(name, arguments, with); });
}

STACKTAP_HOOK(int, fexecve, (int fd, Strings arguments, Strings environment)) {
  return start_program({"", false, fd}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(fexecve)(fd, arguments, with); });
}

STACKTAP_NEWER_HOOK("GLIBC_2.34", int, execveat,
                    (int directory, const char* path, Strings arguments, Strings environment, int flags)) {
  return start_program({path, false, directory}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(execveat)(directory, path, arguments, with, flags); });
}

STACKTAP_HOOK(int, execv, (const char* path, Strings arguments)) { return hook_execve(path, arguments, environ); }
STACKTAP_HOOK(int, execvp, (const char* name, Strings arguments)) { return hook_execvpe(name, arguments, environ); }

#define STACKTAP_LIST_HOOK(name, call)                                                       \
  STACKTAP_HOOK(int, name, (const char* path, const char* first, ...)) {                     \
    va_list list;                                                                            \
    va_start(list, first);                                                                   \
    const int result = with_arguments(first, list, [&](Strings arguments) { return call; }); \
    va_end(list);                                                                            \
    return result;                                                                           \
  }
STACKTAP_LIST_HOOK(execl, hook_execve(path, arguments, environ))
STACKTAP_LIST_HOOK(execlp, hook_execvpe(path, arguments, environ))
STACKTAP_LIST_HOOK(execle, hook_execve(path, arguments, va_arg(list, Strings)))

// `result` gets the child's pid, or a pidfd.
#define STACKTAP_SPAWN_PARAMETERS                                                                                 \
  (int* result, const char* path, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes, \
   Strings arguments, Strings environment)
#define STACKTAP_SPAWN(name, search_path, pid)                                   \
  start_program({path, search_path, AT_FDCWD, actions, pid}, environment, false, \
                [&](Strings with) { return STACKTAP_NEXT(name)(result, path, actions, attributes, arguments, with); })
#define STACKTAP_SPAWN_HOOK(name, search_path)                                          \
  STACKTAP_CHANGED_HOOK(STACKTAP_SPAWN_VERSION, int, name, STACKTAP_SPAWN_PARAMETERS) { \
    pid_t unwanted = 0;                                                                 \
    if (result == nullptr) result = &unwanted;                                          \
    return STACKTAP_SPAWN(name, search_path, result);                                   \
  }
STACKTAP_SPAWN_HOOK(posix_spawn, false)
STACKTAP_SPAWN_HOOK(posix_spawnp, true)
STACKTAP_NEWER_HOOK("GLIBC_2.39", int, pidfd_spawn, STACKTAP_SPAWN_PARAMETERS) {
  return STACKTAP_SPAWN(pidfd_spawn, false, nullptr);
}
STACKTAP_NEWER_HOOK("GLIBC_2.39", int, pidfd_spawnp, STACKTAP_SPAWN_PARAMETERS) {
  return STACKTAP_SPAWN(pidfd_spawnp, true, nullptr);
}

STACKTAP_HOOK(int, system, (const char* command)) { return run_in_shell(command, -1, STACKTAP_NEXT(system)); }

STACKTAP_HOOK(FILE*, popen, (const char* command, const char* mode)) {
  return run_in_shell<FILE*>(command, nullptr, [mode](const char* text) { return STACKTAP_NEXT(popen)(text, mode); });
}

}  // namespace stacktap::agent
