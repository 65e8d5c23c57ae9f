#include "agent/hooks/new_program.h"

#include <sys/resource.h>

#include <utility>

#include "agent/glibc/spawn_actions.h"
#include "agent/hooks/scratch_memory.h"
#include "agent/process/process.h"
#include "agent/process/session_use.h"
#include "core/arch/native/system_calls.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/program_file.h"

namespace stacktap::agent {
namespace {

/// What a relative path will start from: empty, or ending in a slash.
PathText starting_directory(const Program& program) noexcept {
  PathText path;
  const auto enter_descriptor = [&](int fd) {
    path.clear();
    path << "/proc/thread-self/fd/" << static_cast<std::uint64_t>(fd) << (*program.name != '\0' ? "/" : "");
  };
  if (program.directory != AT_FDCWD) enter_descriptor(program.directory);
  for (const SpawnAction& action : actions_in(program.actions)) {
    if (action.kind == SpawnAction::Kind::change_to_descriptor) enter_descriptor(action.descriptor);
    if (action.kind != SpawnAction::Kind::change_directory) continue;
    if (*action.path == '/') path.clear();
    path << action.path << "/";
  }
  return path;
}

ProgramKind kind_of(const Program& program) noexcept {
  const std::string_view name = program.name;
  const PathText directory = starting_directory(program);
  PathText path;
  if (program.search_path) {
    if (!find_program(name, value_in(environ, "PATH"), path, directory.view())) return ProgramKind::missing;
  } else {
    path << (name.starts_with('/') ? "" : directory.view()) << name;
  }
  return kind_of_program(path.c_str(), [](auto... arguments) { return raw_syscall(arguments...); });
}

/// False if its socket is out of reach.
bool wake_recorder(const protocol::Ticket& ticket) noexcept {
  const protocol::Address address = ticket.address();
  const long probe = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (probe < 0) return true;
  const long error = raw_syscall(SYS_connect, probe, address.get(), address.size);
  raw_syscall(SYS_close, probe);
  return error != -ECONNREFUSED;
}

/// Whether a new program will find the store, in one of the two ways that it has.
bool reaches_recorder(const protocol::Ticket& ticket) noexcept {
  FixedText<64> path;
  path << "/proc/" << static_cast<std::uint64_t>(ticket.recorder_pid) << "/fd/"
       << static_cast<std::uint64_t>(ticket.recorder_fd);
  if (host.pid_namespace == ticket.root.pid_namespace && old_call::access(kRawSyscall, path.c_str(), W_OK) == 0)
    return true;
  return wake_recorder(ticket);
}

std::optional<store::Notice> obstacle_to_joining(ProgramKind kind, const Session& session,
                                                 const protocol::Ticket& ticket) noexcept {
  using store::Notice;
  if (kind == ProgramKind::is_static) return Notice::child_static;
  if (kind == ProgramKind::privileged) return Notice::child_privileged;
  if (kind == ProgramKind::foreign) return Notice::child_foreign;
  if (kind == ProgramKind::old_glibc) return Notice::child_old_glibc;
  if (host.traced_child == own_pid()) return Notice::child_traced;
  // The loader would complain on the program's stderr.
  const bool fits_variable = std::string_view(library_path()).find_first_of(": ") == std::string_view::npos;
  if (!fits_variable || old_call::access(kRawSyscall, library_path(), R_OK) != 0) return Notice::child_no_library;
  // The store must not be what pushes the program over its limit.
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  raw_syscall(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &address_space);
  if (address_space.rlim_cur < 4 * session.store.memory().size()) return Notice::child_no_store;
  if (!reaches_recorder(ticket)) return Notice::child_cut_off;
  return std::nullopt;
}

bool preloads_agent(char* const* environment) noexcept {
  const char* preload = value_in(environment, kPreloadVariable);
  return preload != nullptr && std::string_view(preload).find(library_name()) != std::string_view::npos;
}

}  // namespace

NewProgram::NewProgram(const Program& program, char* const* environment, bool replaces_process) noexcept
    : program_(program), replaces_process_(replaces_process) {
  if (host.dormant || host.pid == 0) return;
  // The call fails with EFAULT.
  if (!is_readable(reinterpret_cast<Address>(program.name)) ||
      (environment != nullptr && !is_readable(reinterpret_cast<Address>(environment)))) {
    return;
  }
  const bool same_process = replaces_process && own_pid() == host.pid;
  bool may_join = false;
  if (const SessionUse session; session) {
    // A program that is started under a profile of its own keeps that one.
    may_join = (same_process || session->plan().follows_children) &&
               value_in(environment, protocol::kJoinVariable) == nullptr &&
               value_in(environment, "STACKTAP") == nullptr;
  }
  if (!may_join && !preloads_agent(environment)) return;
  if (host.unfollowed_child == own_pid() || host.unfollowed_child == host.pid) {
    if (may_join) note(store::Notice::child_seccomp);
    return;
  }

  // The caller may be a crash handler, with a few kilobytes of stack.
  constexpr std::size_t kStackSize = 64 * 1024;
  const ErrnoKept errno_kept;
  const SignalsBlocked blocked;
  const ScratchMemory stack(kStackSize);
  if (stack.data() == nullptr) {
    if (may_join) note(store::Notice::child_no_store);
    return;
  }
  auto call = [&] { treatment = decide(environment, may_join, same_process); };
  stacktap_call_on_stack(
      &call, [](void* it) { (*static_cast<decltype(call)*>(it))(); }, stack.data() + kStackSize);
}

NewProgram::Treatment NewProgram::decide(char* const* environment, bool may_join, bool same_process) noexcept {
  const ProgramKind kind = kind_of(program_);
  if (kind == ProgramKind::missing) return Treatment::missing;
  if (const SessionUse session; session && may_join) {
    const store::Settings& settings = session->store.settings();
    const store::Header& header = session->store.header();
    const protocol::Ticket fields{{settings.root_pid_namespace, settings.root_pid},
                                  header.recorder_pid,
                                  header.recorder_fd,
                                  settings.secret,
                                  same_process ? read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID) : 0};
    if (const auto obstacle = obstacle_to_joining(kind, *session, fields)) {
      note(*obstacle);
    } else {
      ticket = fields.to_variable();
      is_expected_ = fields.cpu_at_start == 0;
      if (is_expected_) session->store.expect_child();
      return Treatment::joins;
    }
  }
  const bool cannot_load = kind == ProgramKind::foreign || kind == ProgramKind::old_glibc;
  return cannot_load && preloads_agent(environment) ? Treatment::drops_preload : Treatment::unchanged;
}

void NewProgram::cancel(std::optional<store::Notice> why) noexcept {
  if (std::exchange(treatment, Treatment::unchanged) != Treatment::joins) return;
  if (why) note(*why);
  if (const SessionUse session; session && is_expected_) session->store.stop_expecting_child();
}

void NewProgram::note(store::Notice why) noexcept {
  if (program_.spawned != nullptr) {
    unsent_ = why;
  } else {
    send(why, replaces_process_ ? own_pid() : 0);
  }
}

void NewProgram::note_spawned() const noexcept {
  if (unsent_) send(*unsent_, *program_.spawned);
}

void NewProgram::send(store::Notice why, pid_t pid) const noexcept {
  const SessionUse session;
  if (!session) return;
  session->note(why, pid, *program_.name != '\0' ? program_.name : "A program");
  if (pid == 0 || why == store::Notice::child_seccomp) return;  // That filter may kill for a socket.
  const store::Settings& settings = session->store.settings();
  wake_recorder({.root = {settings.root_pid_namespace, settings.root_pid}, .secret = settings.secret});
}

}  // namespace stacktap::agent
