#include "agent/hooks/exec_hooks.h"

#include <alloca.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdarg>
#include <cstdio>

#include "agent/hooks/limit_hooks.h"
#include "agent/hooks/signal_hooks.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/profile.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/handler.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/protocol.h"

namespace stacktap::agent {
namespace {

using Strings = char* const*;

struct Program {
  const char* name;
  bool search_path = false;
  int directory = AT_FDCWD;
};

[[gnu::noinline]] ProgramKind kind_of(const Program& program) noexcept {
  PathText path;
  const std::string_view name = program.name != nullptr ? program.name : "";
  if (program.search_path) {
    if (!find_program(name, value_in(environ, "PATH"), path)) return ProgramKind::missing;
  } else if (program.directory != AT_FDCWD && !name.starts_with('/')) {
    path << "/proc/self/fd/" << static_cast<std::uint64_t>(program.directory) << (name.empty() ? "" : "/") << name;
  } else {
    path << name;
  }
  return kind_of_program(path.c_str(), [](auto... arguments) { return raw_syscall(arguments...); });
}

/// Whether a new program will find the store, in one of the two ways that it has.
bool reaches_recorder(const protocol::Ticket& ticket) noexcept {
  FixedText<64> path;
  path << "/proc/" << static_cast<std::uint64_t>(ticket.recorder_pid) << "/fd/"
       << static_cast<std::uint64_t>(ticket.recorder_fd);
  if (host.pid_namespace == ticket.root.pid_namespace && raw_syscall(SYS_access, path.c_str(), W_OK) == 0) return true;
  const protocol::Address address = ticket.address();
  const long probe = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (probe < 0) return true;
  const long error = raw_syscall(SYS_connect, probe, address.get(), address.size);
  raw_syscall(SYS_close, probe);
  return error != -ECONNREFUSED;
}

/// Fills in the ticket for `program`, or tells the recorder why it gets none.
[[gnu::noinline]] bool make_ticket(const Program& program, Strings environment, bool replaces_process,
                                   protocol::Ticket::Text& text) noexcept {
  const ErrnoKept errno_kept;
  const SessionUse session;
  // A program that is started under a profile of its own keeps that one.
  if (!session || value_in(environment, protocol::kJoinVariable) != nullptr ||
      value_in(environment, "STACKTAP") != nullptr) {
    return false;
  }
  const bool same_process = replaces_process && own_pid() == host.pid;
  if (!same_process && !session->plan().follows_children) return false;
  const auto refuse = [&](store::Notice why) {
    session->note(why, 0, program.name);
    return false;
  };
  if (host.unfollowed_child == own_pid() || host.unfollowed_child == host.pid)
    return refuse(store::Notice::child_seccomp);
  if (host.traced_child == own_pid()) return refuse(store::Notice::child_traced);
  switch (kind_of(program)) {
    case ProgramKind::missing:
      return false;
    case ProgramKind::is_static:
      return refuse(store::Notice::child_static);
    case ProgramKind::privileged:
      return refuse(store::Notice::child_privileged);
    case ProgramKind::foreign:
      return refuse(store::Notice::child_foreign);
    case ProgramKind::preloadable:
      break;
  }
  // The loader would complain on the program's stderr.
  const bool fits_variable = std::string_view(library_path()).find_first_of(": ") == std::string_view::npos;
  if (!fits_variable || raw_syscall(SYS_access, library_path(), R_OK) != 0)
    return refuse(store::Notice::child_no_library);
  // The store must not be what pushes the program over its limit.
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  raw_syscall(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &address_space);
  if (address_space.rlim_cur < 4 * session->store.memory().size()) return refuse(store::Notice::child_no_store);

  const store::Settings& settings = session->store.settings();
  const store::Header& header = session->store.header();
  const std::uint64_t cpu = same_process ? read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID) : 0;
  const protocol::Ticket ticket{
      {settings.root_pid_namespace, settings.root_pid}, header.recorder_pid, header.recorder_fd, settings.secret, cpu};
  if (!reaches_recorder(ticket)) return refuse(store::Notice::child_cut_off);
  text = ticket.to_variable();
  return true;
}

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
      record->replaced = 1;
      record->cpu_at_end = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID);
    }
  }

  bool replaces_process_;
  ThreadState* thread_ = nullptr;
  Mask hidden_ = 0;
};

/// Calls `use(memory)` with `size` bytes, or with null. The heap is out of bounds, and the stack may be small.
template <class Use>
auto with_memory(std::size_t size, Use use) {
  constexpr std::size_t kMostOnStack = 8192;
  if (size <= kMostOnStack) return use(alloca(size));
  const long memory = raw_syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto result = use(memory < 0 ? nullptr : reinterpret_cast<void*>(memory));
  if (memory >= 0) raw_syscall(SYS_munmap, memory, size);
  return result;
}

/// `start(environment)` is the real call. It fails as `exec` does if `replaces_process`, else as `posix_spawn` does.
template <class Start>
int start_program(const Program& program, Strings environment, bool replaces_process, Start start) {
  const ProgramAddressLimit limit(replaces_process);
  protocol::Ticket::Text ticket;
  const bool follows = !host.dormant && make_ticket(program, environment, replaces_process, ticket);
  const ProgramSignalState signals(replaces_process);
  if (!follows) return start(environment);
  const PreloadEnvironment preload(environment, library_path(), ticket.c_str());
  return with_memory(preload.size(), [&](void* memory) {
    if (memory == nullptr) return start(environment);
    const int result = start(preload.build(memory));
    return (replaces_process ? errno : result) == E2BIG ? start(environment) : result;
  });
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
template <class Run>
auto run_in_shell(const char* command, Run run) {
  constexpr std::size_t kLongestArgument = 128 * 1024;
  protocol::Ticket::Text ticket;
  const bool follows = command != nullptr && !host.dormant && make_ticket({"/bin/sh"}, environ, false, ticket);
  const ProgramSignalState signals(false);
  if (!follows) return run(command);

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
    put(ticket.view()), put(" exec /bin/sh -c "), quoted(command), put(" sh");
  };
  std::size_t size = 1;
  compose([&](std::string_view text) { size += text.size(); });
  if (size > kLongestArgument) return run(command);
  return with_memory(size, [&](void* memory) {
    if (memory == nullptr) return run(command);
    char* end = static_cast<char*>(memory);
    compose([&](std::string_view text) { end = std::copy(text.begin(), text.end(), end); });
    *end = '\0';
    return run(static_cast<char*>(memory));
  });
}

}  // namespace

STACKTAP_HOOK(int, execve, (const char* path, Strings arguments, Strings environment)) {
  return start_program({path}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(execve)(path, arguments, with); });
}

int exec_directly(const char* path, Strings arguments, Strings environment) {
  return hook_execve(path, arguments, environment);
}

STACKTAP_HOOK(int, execvpe, (const char* name, Strings arguments, Strings environment)) {
  return start_program({name, true}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(execvpe)(name, arguments, with); });
}

STACKTAP_HOOK(int, fexecve, (int fd, Strings arguments, Strings environment)) {
  return start_program({"", false, fd}, environment, true,
                       [&](Strings with) { return STACKTAP_NEXT(fexecve)(fd, arguments, with); });
}

STACKTAP_HOOK(int, execveat, (int directory, const char* path, Strings arguments, Strings environment, int flags)) {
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

#define STACKTAP_SPAWN_HOOK(name, search_path)                                                   \
  STACKTAP_HOOK(int, name,                                                                       \
                (pid_t * pid, const char* path, const posix_spawn_file_actions_t* actions,       \
                 const posix_spawnattr_t* attributes, Strings arguments, Strings environment)) { \
    return start_program({path, search_path}, environment, false, [&](Strings with) {            \
      return STACKTAP_NEXT(name)(pid, path, actions, attributes, arguments, with);               \
    });                                                                                          \
  }
STACKTAP_SPAWN_HOOK(posix_spawn, false)
STACKTAP_SPAWN_HOOK(posix_spawnp, true)

STACKTAP_HOOK(int, system, (const char* command)) { return run_in_shell(command, STACKTAP_NEXT(system)); }

STACKTAP_HOOK(FILE*, popen, (const char* command, const char* mode)) {
  return run_in_shell(command, [mode](const char* text) { return STACKTAP_NEXT(popen)(text, mode); });
}

}  // namespace stacktap::agent
