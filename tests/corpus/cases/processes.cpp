// Children, new programs, and ways to end.
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/arch/native/system_calls.h"
#include "tests/corpus/cases/harness.h"

#ifdef __x86_64__
// As a program gets it that was linked before glibc 2.15.
extern "C" decltype(posix_spawn) old_posix_spawn;
asm(".symver old_posix_spawn, posix_spawn@GLIBC_2.2.5");
#endif

namespace corpus {
namespace {

constexpr int kBurstsPerChild = 100;

void work_as_child() { burn(kBurstsPerChild); }

pid_t spawn(const Again& again, char* const* environment = environ) {
  pid_t child = 0;
  expect(posix_spawn(&child, again.path(), nullptr, nullptr, again.arguments(), environment) == 0);
  return child;
}

pid_t vfork_and_exec(const Again& again) {
  const char* path = again.path();
  char* const* arguments = again.arguments();
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child != 0) return child;
  execv(path, arguments);
  _exit(127);
}

void replace_with(const Again& again, char* const* environment = environ) {
  expect(execve(again.path(), again.arguments(), environment) == 0);
}

CORPUS_CASE(forks) {
  while (keep_going()) expect(status_of(in_child([] { on_threads(1, work_as_child), exit(7); })) == 7);
}

CORPUS_CASE(forks_from_busy_threads) {
  on_threads(3, [] {
    while (keep_going()) burn(5), expect(status_of(in_child([] { burn(10); })) == 0);
  });
}

CORPUS_CASE(forks_in_a_handler) {
  handle(SIGUSR1, [](int) {
    const pid_t child = fork();
    if (child == 0) work_as_child(), _exit(0);
    expect(status_of(child) == 0);
  });
  while (keep_going()) expect(raise(SIGUSR1) == 0);
}

CORPUS_CASE(forks_through_raw_calls) {
  for (int turn = 0; keep_going(); ++turn) {
    const long child = turn % 2 == 0 && stacktap::old_call::kFork > 0 ? syscall(stacktap::old_call::kFork)
                                                                      : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) work_as_child(), _exit(0);
    expect(status_of(static_cast<pid_t>(child)) == 0);
  }
}

void work_in_clones(int flags, int own_bursts) {
  constexpr std::size_t kSize = 64 * 1024;
  char* stack = guarded_memory(kSize);
  while (keep_going()) {
    const pid_t child = clone([](void*) { return work_as_child(), 5; }, stack + kSize, flags, nullptr);
    burn(own_bursts);
    expect(status_of(child) == 5);
  }
}

CORPUS_CASE(clones_a_process) { work_in_clones(SIGCHLD, 0); }
CORPUS_CASE(clones_into_its_own_memory) { work_in_clones(CLONE_VM | CLONE_FS | CLONE_FILES, kBurstsPerChild); }

CORPUS_CASE(vforks) {
  if (stage() != 0) return work_as_child();
  while (keep_going()) expect(status_of(vfork_and_exec(Again(1))) == 0);
}

CORPUS_CASE(spawns) {
  if (stage() != 0) return work_as_child();
  while (keep_going()) expect(status_of(spawn(Again(1))) == 0);
}

CORPUS_CASE(runs_shell_commands) {
  if (stage() != 0) return work_as_child();
  while (keep_going()) {
    expect(system((Again(1).for_shell() + "&& exit 9").c_str()) == W_EXITCODE(9, 0));         // NOLINT(cert-env33-c)
    FILE* output = popen((Again(1).for_shell() + "2>&1; echo \"$0 it's $#\"").c_str(), "r");  // NOLINT(cert-env33-c)
    std::array<char, 100> text{};
    expect(std::string_view(text.data(), fread(text.data(), 1, text.size(), output)) == "sh it's 0\n");
    expect(pclose(output) == 0);
  }
}

CORPUS_CASE(execs_again_and_again) {
  work_as_child();
  // An attach must fit into one program's life, and an emulator slows it down far more than the work.
  for (int turn = 1; turn < slowdown() && !profiler_has_started(); ++turn) work_as_child();
  if (keep_going()) replace_with(Again(1));
  declare_done();
}

CORPUS_CASE(execs_from_a_second_thread) {
  if (stage() != 0) return burn_to_the_end(), declare_done();
  await_profiler();
  on_threads(1, [] { replace_with(Again(1)); });
}

CORPUS_CASE(execs_through_a_raw_call) {
  if (stage() != 0) return burn_to_the_end(), declare_done();
  await_profiler();
  const Again again(1);
  expect(syscall(SYS_execve, again.path(), again.arguments(), environ) == 0);
}

CORPUS_CASE(execs_with_an_empty_environment) {
  if (stage() != 0) return expect(environ[0] == nullptr), burn_to_the_end(), declare_done();
  await_profiler();
  replace_with(Again(1), std::array<char*, 1>{}.data());
}

CORPUS_CASE(exec_fails) {
  const Again again(1);
  while (keep_going()) burn(10), expect(execv("/dev/null", again.arguments()) == -1 && errno == EACCES);
}

CORPUS_CASE(children_get_exactly_their_environment) {
  std::vector<std::string> wanted{"LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=", "no equals sign"};
  for (int i = 0; i < 2000; ++i) wanted.push_back("V" + std::to_string(i) + "=1");
  std::vector<char*> environment(wanted.size() + 1);
  for (std::size_t i = 0; i < wanted.size(); ++i) environment[i] = wanted[i].data();
  if (stage() == 0) {
    while (keep_going()) expect(status_of(spawn(Again(1), environment.data())) == 0);
    return;
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) expect(environ[i] != nullptr && wanted[i] == environ[i]);
  expect(environ[wanted.size()] == nullptr);
  work_as_child();
}

std::size_t pages_mapped() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages;
}

CORPUS_CASE(vforks_with_a_large_environment) {
  constexpr std::size_t kVariables = 8192;
  constexpr std::size_t kPagesPerCopy = kVariables * sizeof(char*) / 4096;
  std::vector<const char*> environment(kVariables, "V=1");
  environment.push_back(nullptr);
  await_profiler();
  const auto run_child = [&] {
    const char* const* variables = environment.data();
    const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) execle("/bin/true", "true", nullptr, variables), _exit(127);
    expect(status_of(child) == 0);
  };
  run_child();
  pages_mapped();
  const std::size_t before = pages_mapped();
  for (int i = 0; i < 4; ++i) run_child();
  expect(pages_mapped() < before + 2 * kPagesPerCopy);
  burn_to_the_end();
}

CORPUS_CASE(execs_on_a_small_stack) {
  constexpr std::size_t kSize = 2048;
  if (stage() != 0) return work_as_child();
  static const Again again(1);
  static std::vector<const char*> environment(900, "V=1");
  environment.push_back(nullptr);
  const auto replace = [](void*) {
    return execve(again.path(), again.arguments(), const_cast<char**>(environment.data()));
  };
  expect(execve("", again.arguments(), environ) == -1);  // Binding it would take more stack.
  char* stack = guarded_memory(kSize);
  while (keep_going()) expect(status_of(clone(replace, stack + kSize, CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr)) == 0);
}

CORPUS_CASE(old_posix_spawn_runs_a_bare_script) {
  await_profiler();
  const int script = memfd_create("script", 0);
  expect(write(script, "exit 6\n", 7) == 7);
  const std::string path =
      "/proc/self/fd/" + std::to_string(open(("/proc/self/fd/" + std::to_string(script)).c_str(), O_RDONLY));
  expect(close(script) == 0);
  const Again again(1);
  pid_t child = 0;
  expect(posix_spawn(&child, path.c_str(), nullptr, nullptr, again.arguments(), environ) == ENOEXEC);
#ifdef __x86_64__
  expect(old_posix_spawn(&child, path.c_str(), nullptr, nullptr, again.arguments(), environ) == 0 &&
         status_of(child) == 6);
#endif
  burn_to_the_end();
}

CORPUS_CASE(finds_the_auxiliary_vector_after_its_environment) {
  char** end = environ;
  while (*end != nullptr) ++end;
  const auto* entry = reinterpret_cast<const Elf64_auxv_t*>(end + 1);
  while (entry->a_type != AT_NULL && entry->a_type != AT_ENTRY) ++entry;
  expect(entry->a_un.a_val == getauxval(AT_ENTRY));
  if (stage() != 0) return work_as_child();
  while (keep_going()) expect(status_of(spawn(Again(1))) == 0);
}

CORPUS_CASE(execs_with_bad_pointers) {
  const Again again(1);
  char* const unreadable = guarded_memory(8) - 8;
  while (keep_going()) {
    expect(execve(unreadable, again.arguments(), environ) == -1 && errno == EFAULT);
    expect(execve(again.path(), again.arguments(), reinterpret_cast<char**>(unreadable)) == -1 && errno == EFAULT);
    burn(10);
  }
}

CORPUS_CASE(execs_at_a_descriptor_through_a_raw_call) {
  if (stage() != 0) return burn_to_the_end(), declare_done();
  await_profiler();
  const Again again(1);
  expect(syscall(SYS_execveat, open(again.path(), O_PATH | O_CLOEXEC), "", again.arguments(), environ, AT_EMPTY_PATH) ==
         0);
}

CORPUS_CASE(children_inherit_masks_and_ignored_signals) {
  if (stage() != 0) {
    expect(is_blocked(SIGURG) && is_blocked(SIGUSR1));
    expect(signal(SIGURG, SIG_IGN) == SIG_IGN && signal(SIGPROF, SIG_IGN) == SIG_IGN);
    return work_as_child();
  }
  set_mask(all_signals());
  for (const int ignored : {SIGURG, SIGPROF}) handle(ignored, SIG_IGN);
  while (keep_going()) {
    expect(status_of(spawn(Again(1))) == 0);
    expect(status_of(vfork_and_exec(Again(1))) == 0);
    expect(status_of(in_child([] { replace_with(Again(1)); })) == 0);
  }
}

CORPUS_CASE(has_no_strange_child) {
  handle(SIGCHLD, [](int) { expect(false); });
  expect(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  while (keep_going()) burn(10), expect(waitpid(-1, nullptr, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

CORPUS_CASE(has_no_strange_descriptor) {
  while (keep_going()) {
    burn(10);
    // The standard streams, and the one that reads the directory.
    expect(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}) == 4);
  }
}

CORPUS_CASE(has_no_standard_streams) {
  expect(stage() != 0 || close_range(0, ~0U, 0) == 0);
  if (stage() == 0) await_profiler(), replace_with(Again(1));
  while (keep_going()) burn(10), expect(open("/dev/null", O_RDONLY) == 0 && dup(0) == 1 && close_range(0, 1, 0) == 0);
  declare_done();
}

CORPUS_CASE(becomes_a_daemon) {
  await_profiler();
  // Each of these is gone before a recorder has heard of the next.
  for (int generation = 0; generation < 30; ++generation) {
    if (fork() != 0) _exit(0);
  }
  expect(daemon(0, 0) == 0 && close_range(0, ~0U, 0) == 0);
  std::array<int, 2> ends{};
  for (int i = 0; i < 8; ++i) expect(pipe2(ends.data(), O_NONBLOCK) == 0 && ends[0] == 2 * i);
  burn_to_the_end();
  for (int fd = 0; fd < 16; fd += 2) expect(read(fd, ends.data(), 1) == -1 && errno == EAGAIN);
}

CORPUS_CASE(traces_its_child) {
  if (stage() != 0) return work_as_child();
  while (keep_going()) {
    const pid_t child = in_child([] {
      expect(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0);
      work_as_child();
      replace_with(Again(1));
    });
    int status = 0;
    expect(waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
    expect(ptrace(PTRACE_CONT, child, nullptr, nullptr) == 0);
    expect(waitpid(child, &status, 0) == child && status == 0);
    work_as_child();
  }
}

CORPUS_CASE(stops_and_continues_its_child) {
  await_profiler();
  const pid_t child = in_child([] {
    while (keep_going()) burn(20), expect(raise(SIGSTOP) == 0);
  });
  int status = 0;
  while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) kill(child, SIGCONT);
  expect(status == 0);
}

void work_and_die_of(int signal) {
  burn_to_the_end();
  declare_done();
  kill(getpid(), signal);
  for (;;) pause();
}

CORPUS_CASE(ends_by_underscore_exit, .status = 42) { burn_to_the_end(), declare_done(), _exit(42); }
CORPUS_CASE(ends_by_a_raw_exit, .status = 43) { burn_to_the_end(), declare_done(), syscall(SYS_exit_group, 43); }
CORPUS_CASE(last_thread_ends_by_a_raw_exit, .status = 44) { burn_to_the_end(), declare_done(), syscall(SYS_exit, 44); }
CORPUS_CASE(ends_by_abort, .status = 128 + SIGABRT) { burn_to_the_end(), declare_done(), abort(); }
CORPUS_CASE(ends_by_sigterm, .status = 128 + SIGTERM) { work_and_die_of(SIGTERM); }
CORPUS_CASE(ends_by_sigkill, .status = 128 + SIGKILL) { work_and_die_of(SIGKILL); }

CORPUS_CASE(ends_by_a_fault, .status = 128 + SIGSEGV) {
  burn_to_the_end();
  declare_done();
  *static_cast<volatile char*>(guarded_memory(1) - 1) = 1;
}

}  // namespace
}  // namespace corpus
