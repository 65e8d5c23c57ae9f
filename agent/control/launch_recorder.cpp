#include "agent/control/launch_recorder.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstdlib>

#include "agent/process/environment.h"
#include "agent/process/process.h"
#include "core/arch/native/system_calls.h"
#include "core/options/settings.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/protocol.h"
#include "core/store/store_file.h"

namespace stacktap::agent {
namespace {

struct Launch {
  const HelperPath& helper;
  const char* settings;
  store::Header& header;
  int store_fd;
  int listener_fd;
  bool intermediate_stays = adopts_orphans();
};

[[noreturn]] void leave() noexcept {
  for (;;) raw_syscall(SYS_exit_group, 0);
}

void give_up(store::Header& header) noexcept {
  header.stopped = 1;
  header.file = store::FileState::written;
}

[[noreturn]] void become_recorder(const Launch& launch) noexcept {
  constexpr int kFirstUnused = protocol::kInheritedListenerFd + 1;
  const long store = raw_syscall(SYS_fcntl, launch.store_fd, F_DUPFD, kFirstUnused);
  const long listener = raw_syscall(SYS_fcntl, launch.listener_fd, F_DUPFD, kFirstUnused);
  old_call::dup2(kRawSyscall, store, protocol::kInheritedStoreFd);
  raw_syscall(SYS_close, protocol::kInheritedListenerFd);  // There is none if this pid is in another profile too.
  old_call::dup2(kRawSyscall, listener, protocol::kInheritedListenerFd);
  raw_syscall(SYS_close_range, kFirstUnused, ~0U, 0);
  remove_variable(kPreloadVariable);
  remove_variable("LD_LIBRARY_PATH");
  const std::array<const char*, 4> arguments{"stacktap", protocol::kRecorderCommand, launch.settings, nullptr};
  raw_syscall(SYS_execve, launch.helper.c_str(), arguments.data(), environ);

  give_up(launch.header);
  FixedText<PATH_MAX + 128> message;
  message << "stacktap: cannot run " << launch.helper.view()
          << "; nothing is profiled. Keep bin/stacktap beside the library's lib/.\n";
  raw_syscall(SYS_write, STDERR_FILENO, message.c_str(), message.view().size());
  leave();
}

/// This process never calls `exec`, which would turn its exit signal into SIGCHLD.
[[noreturn]] int be_intermediate(void* shared) noexcept {
  const Launch& launch = *static_cast<Launch*>(shared);
  raw_syscall(SYS_setsid);
  const long recorder = raw_syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);  // A `fork` that runs no handlers.
  if (recorder == 0) become_recorder(launch);
  if (recorder < 0) give_up(launch.header);
  launch.header.recorder_pid = static_cast<std::int32_t>(recorder);
  if (launch.intermediate_stays) {
    raw_syscall(SYS_close_range, 0, ~0U, 0);
    raw_syscall(SYS_prctl, PR_SET_NAME, kIntermediateName);
    raw_syscall(SYS_wait4, recorder, nullptr, 0, nullptr);
  }
  leave();
}

/// An intermediate that ends at once borrows this process's memory, which saves copying and freeing its page tables.
void start_processes(Launch& launch) noexcept {
  alignas(16) std::array<std::byte, std::size_t{4} * PATH_MAX> stack;
  const SignalsBlocked blocked;
  const int sharing = launch.intermediate_stays ? 0 : CLONE_VM | CLONE_VFORK;
  const int intermediate = __clone(be_intermediate, stack.end(), sharing, &launch);
  if (intermediate < 0) return give_up(launch.header);
  if (!launch.intermediate_stays) raw_syscall(SYS_wait4, intermediate, nullptr, __WCLONE, nullptr);
}

}  // namespace

bool find_helper(HelperPath& path) noexcept {
  std::array<char, PATH_MAX> library;
  if (realpath(library_path(), library.data()) == nullptr) return false;
  path << std::string_view(library.data(), std::string_view(library.data()).rfind('/')) << "/../bin/stacktap";
  return true;
}

bool adopts_orphans() noexcept {
  int subreaper = 0;
  raw_syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &subreaper);
  return host.pid == 1 || subreaper != 0;
}

std::optional<store::Store> launch_recorder(const char* settings_text) noexcept {
  Plan plan;
  const bool valid = parse_plan(plan_text_of(settings_text), plan) == PlanError::none;
  store::Settings settings = store::settings_for(valid ? plan : Plan{});
  settings.root_pid = host.pid;
  settings.root_pid_namespace = host.pid_namespace;
  settings.root_waits_for_file = true;

  const int store_fd = store::create_store_file(settings);
  const int listener_fd = protocol::listen_at(protocol::join_address(settings));
  std::optional<store::Store> store;
  HelperPath helper;
  if (store_fd >= 0 && find_helper(helper)) store = store::map_store(store_fd);
  if (store) {
    Launch launch{helper, settings_text, store->header(), store_fd, listener_fd};
    launch.header.recorder_fd = protocol::kInheritedStoreFd;
    launch.header.stopped = valid ? 0 : 1;
    start_processes(launch);
  }
  raw_syscall(SYS_close, store_fd);
  raw_syscall(SYS_close, listener_fd);
  return store;
}

}  // namespace stacktap::agent
