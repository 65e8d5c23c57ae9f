// `attach_filtered FILTER HOW COMMAND...` runs a command under a seccomp filter that kills for what it forbids.
// FILTER is the number of the one call to forbid, or `listed` to forbid all that neither the agent nor a target lists.
// HOW is `fork` to stay as the command's parent, as a container's first process does, or `exec`.
#include <sys/wait.h>

#include <string_view>
#include <vector>

#include "core/protocol/seccomp.h"
#include "tests/attach/targets/checks.h"

namespace {

std::vector<sock_filter> answer(const std::vector<long>& calls, std::uint32_t for_those, std::uint32_t for_others) {
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const long call : calls) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(call), 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, for_those));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, for_others));
  return filter;
}

std::vector<sock_filter> make_filter(const char* name) {
  if (std::string_view(name) != "listed") {
    return answer({std::strtol(name, nullptr, 10)}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
  }
  std::vector<long> calls{SYS_execve, SYS_set_tid_address, SYS_wait4, SYS_lseek, SYS_exit_group, SYS_clock_nanosleep};
#ifdef SYS_arch_prctl
  calls.push_back(SYS_arch_prctl);
#endif
  for (const auto& call : stacktap::seccomp::kCalls) calls.push_back(call.number);
  return answer(calls, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

}  // namespace

int main(int argc, char** argv) {
  MUST(argc > 3);
  std::vector<sock_filter> filter = make_filter(argv[1]);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
  if (std::string_view(argv[2]) == "exec" || fork() == 0) MUST(execv(argv[3], &argv[3]) == 0);
  int status = -1;
  wait(&status);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
