#include "agent/api/helper_call.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <new>

#include "agent/api/caller.h"
#include "agent/control/launch_recorder.h"
#include "agent/process/process.h"
#include "agent/process/waiting.h"
#include "core/arch/native/system_calls.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/protocol.h"

namespace stacktap::agent {
namespace {

/// Shared by the caller, an intermediate process and the helper until its `exec`. The last two run in the program's
/// memory with every signal blocked, and make only raw system calls.
struct Call {
  using Stack = std::array<std::byte, std::size_t{16} * 1024>;

  HelperPath helper;
  FixedText<24> pid;
  std::array<const char*, 7> arguments{};
  std::array<const char*, 1024> environment{};
  bool keeps_recorder = false;

  std::atomic<std::uint32_t> done = 0;
  int status = -1;
  stacktap_error said{};

  alignas(16) Stack intermediate_stack;
  alignas(16) Stack helper_stack;
};

int become_helper(void* shared) {
  const Call& call = *static_cast<Call*>(shared);
  raw_syscall(SYS_execve, call.helper.c_str(), call.arguments.data(), call.environment.data());
  return 1;
}

/// It never calls `exec`, which would turn its exit signal into SIGCHLD.
int be_intermediate(void* shared) {
  Call& call = *static_cast<Call*>(shared);
  raw_syscall(SYS_setsid);
  raw_syscall(SYS_prctl, PR_SET_NAME, kIntermediateName);
  raw_syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, call.keeps_recorder ? 1 : 0);
  const std::array<std::uint64_t, 4> default_action{};  // Were SIGCHLD ignored, there would be no status.
  raw_syscall(SYS_rt_sigaction, SIGCHLD, default_action.data(), nullptr, sizeof(Mask));
  raw_syscall(SYS_close_range, 0, ~0U, 0);
  const long streams = raw_syscall(SYS_memfd_create, "stacktap-messages", 0);
  old_call::dup2(kRawSyscall, streams, STDOUT_FILENO);
  old_call::dup2(kRawSyscall, streams, STDERR_FILENO);

  const int helper = __clone(become_helper, call.helper_stack.end(), CLONE_VM | CLONE_VFORK | SIGCHLD, &call);
  if (helper > 0) raw_syscall(SYS_wait4, helper, &call.status, 0, nullptr);
  raw_syscall(SYS_pread64, streams, call.said.message, sizeof call.said.message - 1, 0);
  call.keeps_recorder = call.keeps_recorder && call.status == 0;
  const bool stays = call.keeps_recorder;
  call.done = 1;
  raw_syscall(SYS_futex, &call.done, FUTEX_WAKE, 1);
  while (stays && raw_syscall(SYS_wait4, -1, nullptr, 0, nullptr) > 0) {
  }
  return 0;
}

void copy_environment(Call& call) noexcept {
  std::size_t count = 0;
  for (char** entry = environ; entry != nullptr && *entry != nullptr && count + 1 < call.environment.size(); ++entry) {
    if (!std::string_view(*entry).starts_with("LD_")) call.environment[count++] = *entry;
  }
}

int outcome_of(const Call& call, stacktap_error* error) noexcept {
  if (call.status == 0) return 0;
  std::string_view said = call.said.message;
  if (said.ends_with('\n')) said.remove_suffix(1);
  if (said.starts_with("stacktap: ")) said.remove_prefix(said.find(' ') + 1);
  if (!said.empty()) return fail_with(error, said);
  FixedText<sizeof call.said.message> message;
  message << "cannot run " << call.helper.view() << ". Keep bin/stacktap beside the library's lib/";
  return fail_with(error, message.view());
}

/// An intermediate that stays as its recorder's parent. It has ended by the time that another is needed.
constinit struct {
  long pid;
  Call* call;
} staying{};

void reap(long pid, Call* call) noexcept {
  while (raw_syscall(SYS_wait4, pid, nullptr, __WCLONE, nullptr) == -EINTR) {
  }
  raw_syscall(SYS_munmap, call, sizeof *call);
}

bool has_ended(long pid) noexcept {
  siginfo_t info{};
  return raw_syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WCLONE, nullptr) != 0 ||
         info.si_pid != 0;
}

}  // namespace

int call_helper(const char* action, const char* file, const char* options, stacktap_error* error) noexcept {
  const long memory =
      raw_syscall(SYS_mmap, nullptr, sizeof(Call), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory < 0) return fail_with(error, "there is no memory for calling the helper");
  Call& call = *new (reinterpret_cast<void*>(memory)) Call;
  find_helper(call.helper);
  call.pid << static_cast<std::uint64_t>(host.pid);
  call.arguments = {"stacktap",       protocol::kApiCommand,       action,
                    call.pid.c_str(), file != nullptr ? file : "", options != nullptr ? options : ""};
  call.keeps_recorder = std::string_view(action) == "start" && adopts_orphans();
  copy_environment(call);

  long intermediate = 0;
  {
    const SignalsBlocked blocked;
    intermediate = __clone(be_intermediate, call.intermediate_stack.end(), CLONE_VM, &call);
  }
  constexpr long kNapMilliseconds = 100;
  while (intermediate > 0 && call.done == 0 && !has_ended(intermediate)) nap(&call.done, 0, kNapMilliseconds);
  const int result =
      intermediate > 0 ? outcome_of(call, error) : fail_with(error, "cannot start the helper. Check `ulimit -u`");
  if (intermediate <= 0) {
    raw_syscall(SYS_munmap, &call, sizeof call);
  } else if (call.keeps_recorder && call.done != 0) {
    if (staying.call != nullptr && has_ended(staying.pid)) reap(staying.pid, staying.call);
    staying = {intermediate, &call};
  } else {
    reap(intermediate, &call);
  }
  return result;
}

}  // namespace stacktap::agent
