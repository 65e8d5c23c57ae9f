// Resource limits, credentials, namespaces and sandboxes.
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

constexpr uid_t kNobody = 65534;
constexpr std::size_t kMiB = 1U << 20U;

void limit(int resource, rlim_t most) {
  const rlimit both{most, most};
  rlimit seen{};
  expect(setrlimit(resource, &both) == 0 && getrlimit(resource, &seen) == 0);
  expect(seen.rlim_cur == most && seen.rlim_max == most);
}

void become_nobody() {
  expect(geteuid() != 0 || (setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0));
}

void work_as_last_stage() { burn_to_the_end(), declare_done(); }

/// Replaces the process with `tool`, which is to run the case's next stage.
void continue_through(const std::string& tool) {
  await_profiler();
  expect(execl("/bin/sh", "sh", "-c", ("exec " + tool + " " + Again(1).for_shell()).c_str(), nullptr) == 0);
}

CORPUS_CASE(no_descriptors_left) {
  await_profiler();
  limit(RLIMIT_NOFILE, 3);
  expect(status_of(in_child([] { on_threads(2, burn_to_the_end); })) == 0);
}

CORPUS_CASE(execs_with_one_descriptor_left) {
  stage() == 0 ? continue_through("prlimit --nofile=4") : work_as_last_stage();
}

CORPUS_CASE(no_file_may_grow) { stage() == 0 ? continue_through("prlimit --fsize=0") : work_as_last_stage(); }

CORPUS_CASE(no_more_processes) {
  await_profiler();
  limit(RLIMIT_NPROC, 0);
  become_nobody();
  expect(fork() == -1 && errno == EAGAIN);
  burn_to_the_end();
}

CORPUS_CASE(no_timers_left, .loss = "got no timer") {
  await_profiler();
  limit(RLIMIT_SIGPENDING, 0);
  on_threads(2, burn_to_the_end);
}

void use_most_of(std::size_t address_space) {
  expect(mmap(nullptr, address_space - 24 * kMiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

CORPUS_CASE(little_address_space) {
  await_profiler();
  limit(RLIMIT_AS, 64 * kMiB);
  use_most_of(64 * kMiB);
  burn_to_the_end();
}

CORPUS_CASE(little_address_space_through_a_raw_call) {
  await_profiler();
  rlimit both{64 * kMiB, 64 * kMiB};
  expect(syscall(SYS_prlimit64, 0, RLIMIT_AS, &both, nullptr) == 0);
  expect(syscall(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &both) == 0 && both.rlim_cur == 64 * kMiB);
  use_most_of(64 * kMiB);
  burn_to_the_end();
}

CORPUS_CASE(new_program_gets_the_limit_that_was_set) {
  rlimit seen{};
  if (stage() != 0)
    return expect(getrlimit(RLIMIT_AS, &seen) == 0 && seen.rlim_max == 4096 * kMiB), work_as_last_stage();
  await_profiler();
  limit(RLIMIT_AS, 4096 * kMiB);
  const Again again(1);
  expect(execv(again.path(), again.arguments()) == 0);
}

CORPUS_CASE(execs_with_little_address_space, .loss = "address space") {
  if (stage() == 0) continue_through("prlimit --as=" + std::to_string(64 * kMiB));
  use_most_of(64 * kMiB);
  work_as_last_stage();
}

CORPUS_CASE(no_memory_for_new_threads, .loss = "no memory") {
  constexpr std::size_t kStack = 128 * 1024;  // The least on aarch64.
  await_profiler();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, guarded_memory(kStack), kStack);
  limit(RLIMIT_AS, 4096 * kMiB);
  for (std::size_t size = 4096 * kMiB; size >= 4096; size /= 2) {
    while (mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) continue;
  }
  pthread_t thread{};
  expect(pthread_create(
             &thread, &attributes, [](void*) -> void* { return burn_to_the_end(), nullptr; }, nullptr) == 0);
  expect(pthread_join(thread, nullptr) == 0);
}

CORPUS_CASE(locks_all_its_memory, .needs_root = true) {
  await_profiler();
  expect(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  on_threads(2, burn_to_the_end, 256 * 1024);
}

CORPUS_CASE(drops_privileges, .needs_root = true) {
  if (stage() != 0) return expect(getuid() == kNobody), work_as_last_stage();
  std::thread(pause).detach();
  await_profiler();
  become_nobody();
  const Again again(1);
  expect(execv(again.path(), again.arguments()) == 0);
}

CORPUS_CASE(setpriv, .needs_root = true) {
  if (stage() == 0) continue_through("setpriv --reuid 65534 --regid 65534 --clear-groups");
  expect(getuid() == kNobody);
  work_as_last_stage();
}

CORPUS_CASE(unshare_tool, .needs_root = true) { stage() == 0 ? continue_through("unshare -U") : work_as_last_stage(); }

CORPUS_CASE(enters_a_user_namespace, .needs_root = true) {
  await_profiler();
  expect(unshare(CLONE_NEWUSER) == 0);
  burn_to_the_end();
}

void be_process_one(const std::string& namespaces) {
  if (stage() == 0) continue_through("unshare --pid --fork --mount-proc " + namespaces);
  expect(getpid() == 1);
  const pid_t child = in_child(burn_to_the_end);
  expect(wait(nullptr) == child && wait(nullptr) == -1 && errno == ECHILD);
  declare_done();
}

CORPUS_CASE(is_process_one, .needs_root = true) { be_process_one(""); }
CORPUS_CASE(is_process_one_without_network, .needs_root = true, .loss = "from its namespaces") {
  be_process_one("--net");
}

CORPUS_CASE(changes_its_root, .needs_root = true) {
  await_profiler();
  expect(chroot(".") == 0 && chdir("/") == 0);
  expect(status_of(in_child([] { on_threads(2, burn_to_the_end); })) == 0);
}

CORPUS_CASE(is_not_dumpable) {
  await_profiler();
  expect(prctl(PR_SET_DUMPABLE, 0) == 0);
  on_threads(2, burn_to_the_end);
}

/// Answers the `calls` with `listed`, and all others with `others`.
void install_filter(std::initializer_list<unsigned> calls, unsigned listed, unsigned others) {
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call : calls) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, listed));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, others));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  expect(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

CORPUS_CASE(seccomp_deny_list) {
  await_profiler();
  install_filter({SYS_perf_event_open, SYS_ptrace, SYS_process_vm_readv, SYS_socket, SYS_socketpair, SYS_accept4},
                 SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
  on_threads(2, burn_to_the_end);
}

CORPUS_CASE(seccomp_allow_list, .loss = "seccomp") {
  await_profiler();
  install_filter({SYS_write, SYS_exit_group}, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
  work_as_last_stage();
  _exit(0);
}

CORPUS_CASE(seccomp_strict, .loss = "seccomp") {
  await_profiler();
  // The usual call has two arguments, and leaves anything in the third.
  expect(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 1, 0, 0) == 0);
  work_as_last_stage();
  syscall(SYS_exit, 0);
}

}  // namespace
}  // namespace corpus
