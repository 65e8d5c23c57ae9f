// `attach_subject SHAPE`: a busy process of some shape. It prints "ready", and "ok" after SIGTERM.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <fstream>
#include <map>
#include <string_view>
#include <thread>
#include <utility>

#include "core/arch/native/machine.h"
#include "tests/attach/targets/checks.h"
#include "tests/targets/work.h"

extern "C" {
[[gnu::noipa]] void in_first_thread() { work(200'000); }
[[gnu::noipa]] void in_old_thread() { work(200'001); }
[[gnu::noipa]] void in_new_thread() { work(200'002); }
[[gnu::noipa]] void in_deaf_thread() { work(200'003); }
[[gnu::noipa]] void in_deaf_sleeper() { work(200'004); }
[[gnu::noipa]] void in_child() { work(200'005); }
[[gnu::noipa]] void in_grandchild() { work(200'006); }
[[gnu::noipa]] void in_last_program() { work(200'007); }
}

namespace {

char** arguments = nullptr;

void keep_calling(void (*function)()) {
  while (!is_asked_to_end()) function();
}

bool has_line(const std::string& path, std::string_view part) {
  std::ifstream file(path);
  std::string line;
  while (std::getline(file, line) && line.find(part) == std::string::npos) continue;
  return !file.fail();
}

void block_every_signal() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
}

void work_and_sleep() {
  const timespec nap{.tv_nsec = 2'000'000};
  in_deaf_sleeper();
  MUST(nanosleep(&nap, nullptr) == 0);
}

void alone() { repeat(in_first_thread); }

void asleep() {
  say("ready");
  MUST(sleep(1000) == 0);
}

/// Threads that are there before an attach, threads that come after it, and threads that block every signal.
void with_threads() {
  const std::jthread old(keep_calling, in_old_thread);
  const std::jthread maker(keep_calling, [] {
    std::jthread([] {
      while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.02) in_new_thread();
    }).join();
  });
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, nullptr, &before);
  block_every_signal();
  const std::jthread deaf(keep_calling, in_deaf_thread);
  const std::jthread sleeper(keep_calling, work_and_sleep);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  repeat(in_first_thread);
}

/// The word that this program's calls of a function jump through.
void* volatile* call_slot_of(std::string_view name) {
  std::map<Elf64_Sxword, Elf64_Addr> tables;
  for (const Elf64_Dyn* entry = &_DYNAMIC[0]; entry->d_tag != DT_NULL; ++entry)
    tables[entry->d_tag] = entry->d_un.d_ptr;
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tables[DT_SYMTAB]);
  const auto* slot = reinterpret_cast<const Elf64_Rela*>(tables[DT_JMPREL]);
  while (name != reinterpret_cast<const char*>(tables[DT_STRTAB] + symbols[ELF64_R_SYM(slot->r_info)].st_name)) ++slot;
  return reinterpret_cast<void* volatile*>(_r_debug.r_map->l_addr + slot->r_offset);
}

/// Prints which library its calls of `sigprocmask` go to, whenever that changes.
void watch_hooks() {
  MUST(signal(SIGURG, [](int /*signal*/) { MUST(!"a signal of the profiler's reached the program"); }) != SIG_ERR);
  const std::jthread deaf([] {
    block_every_signal();
    say("deaf");
    keep_calling(in_deaf_thread);
  });
  void* volatile* const slot = call_slot_of("sigprocmask");
  void* known = nullptr;
  repeat([&] {
    in_first_thread();
    void* const bound = *slot;
    Dl_info library{};
    if (bound != known && dladdr(known = bound, &library) != 0) say(library.dli_fname);
  });
}

void with_children() {
  std::array<int, 2> born{};
  MUST(pipe(born.data()) == 0);
  if (fork() == 0) {
    const bool is_grandchild = fork() == 0;
    close(born[1]);
    keep_calling(is_grandchild ? in_grandchild : in_child);
    _exit(0);
  }
  close(born[1]);
  MUST(read(born[0], born.data(), 1) == 0);
  repeat(in_first_thread);
}

/// Execs itself as fast as it can, as many times as the second argument is long. No hook sees a `raw` exec.
void exec_again(bool raw) {
  if (*arguments[2]++ == '\0') return repeat(in_last_program);
  work(300'000);
  if (!raw) execv(arguments[0], arguments);
  stacktap::agent::raw_syscall(SYS_execve, arguments[0], arguments, environ);
  MUST(!"exec works");
}

void exec_from_thread() {
  if (*arguments[2] == '\0') return repeat(in_last_program);
  std::thread(exec_again, false).detach();
  for (;;) in_first_thread();
}

void exec_unseen_when_told() {
  repeat(in_first_thread);
  MUST(signal(SIGTERM, SIG_IGN) != SIG_ERR && signal(SIGTERM, SIG_DFL) != SIG_ERR);  // Discards the pending one.
  std::array<const char*, 4> next{arguments[0], "execs", "x"};
  arguments = const_cast<char**>(next.data());
  exec_again(true);
}

void hold_loader_lock() {
  const auto walk = [] {
    dl_iterate_phdr([](dl_phdr_info* /*module*/, std::size_t /*size*/, void* /*data*/) { return in_old_thread(), 0; },
                    nullptr);
  };
  std::array<std::jthread, 3> walkers;
  for (std::jthread& walker : walkers) walker = std::jthread(keep_calling, walk);
  say("ready");
}

/// The handler runs inside a function of the C library that is not known to be harmless.
void stay_above_libc() {
  MUST(signal(SIGSEGV, [](int /*signal*/) {
         repeat(in_first_thread);
         say("ok");
         _exit(0);
       }) != SIG_ERR);
  MUST(std::strtol(arguments[2], nullptr, 10) != 0);  // There is no such argument.
}

/// A sleeping thread is borrowed before a running one. This cancels it while it loads the agent.
void cancel_borrowed_thread() {
  static std::atomic<pid_t> sleeper = 0;
  pthread_t thread{};
  const auto sleep_for_good = [](void* /*unused*/) -> void* {
    sleeper = gettid();
    for (;;) pause();
  };
  MUST(pthread_create(&thread, nullptr, sleep_for_good, nullptr) == 0);
  while (sleeper == 0) sched_yield();
  const std::string status = "/proc/self/task/" + std::to_string(sleeper) + "/status";
  say("ready");
  while (!has_line(status, "SigBlk:\tfff") && !has_line("/proc/self/maps", "libstacktap")) continue;
  void* result = nullptr;
  MUST(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  say("cancelled");
  keep_calling(in_first_thread);
}

/// One thread sleeps with no room below its stack pointer but a guard that is no mapping of its own.
void sleep_above_guard() {
  constexpr int kInstallGuard = 102;  // MADV_GUARD_INSTALL, since Linux 6.13.
  constexpr std::size_t kPage = 4096;
  auto* memory =
      static_cast<char*>(mmap(nullptr, 64 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (madvise(memory, 63 * kPage, kInstallGuard) != 0) say("no guards");
  std::thread([sp = memory + 63 * kPage + 200] {
#ifdef __x86_64__
    asm volatile("mov %0, %%rsp; 1: mov %1, %%eax; syscall; jmp 1b" : : "r"(sp), "i"(SYS_pause));
#else
    asm volatile("mov sp, %0; 1: mov x0, 0; mov x1, 0; mov x2, 0; mov x3, 0; mov x8, %1; svc 0; b 1b"
                 :
                 : "r"(sp - 8), "i"(SYS_ppoll));
#endif
  }).detach();
  usleep(20'000);
  repeat(in_first_thread);
}

/// Sends itself what the agent's timer sent, after that is deleted, as Linux did before 6.13.
void take_late_timer_signal() {
  for (const int shared : {SIGURG, SIGSTKFLT}) {
    MUST(signal(shared, [](int /*signal*/) { MUST(!"a signal of the profiler's reached the program"); }) != SIG_ERR);
  }
  siginfo_t info{};
  info.si_code = SI_TIMER;
  repeat([&] {
    in_first_thread();
    std::ifstream timers("/proc/self/timers");
    std::string word;
    char slash = 0;
    if (timers >> word >> word >> word >> info.si_signo >> slash >> info.si_value.sival_ptr || info.si_signo == 0)
      return;
    MUST(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info.si_signo, &info) == 0);
    info.si_signo = 0;
    say("sent");
  });
}

/// Signals itself all the time, and says whether the kernel has a signal stack for it whenever that changes.
void watch_signal_stack() {
  MUST(signal(SIGUSR1, [](int /*signal*/) {}) != SIG_ERR);
  int known = -1;
  repeat([&] {
    in_first_thread();
    MUST(raise(SIGUSR1) == 0);
    stack_t stack{};
    stacktap::agent::raw_syscall(SYS_sigaltstack, 0, &stack);
    if (std::exchange(known, stack.ss_flags) != stack.ss_flags) say(stack.ss_flags == SS_DISABLE ? "none" : "stack");
  });
}

void undumpable() {
  MUST(prctl(PR_SET_DUMPABLE, 0) == 0);
  asleep();
}

/// As `setpriv` is between its change of user and its `exec`, but for longer.
void as_wrapper() {
  MUST(prctl(PR_SET_DUMPABLE, 0) == 0);
  say("ready");
  usleep(300'000);
  MUST(execl(arguments[0], arguments[0], "alone", nullptr) == 0);
}

void with_zombie() {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  siginfo_t ended{};
  MUST(waitid(P_PID, child, &ended, WEXITED | WNOWAIT) == 0);
  asleep();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)()> shapes{{"alone", alone},
                                                      {"asleep", asleep},
                                                      {"threads", with_threads},
                                                      {"hooks", watch_hooks},
                                                      {"children", with_children},
                                                      {"execs", [] { exec_again(false); }},
                                                      {"thread_execs", exec_from_thread},
                                                      {"unseen_exec", exec_unseen_when_told},
                                                      {"loader_lock", hold_loader_lock},
                                                      {"above_libc", stay_above_libc},
                                                      {"cancels", cancel_borrowed_thread},
                                                      {"above_guard", sleep_above_guard},
                                                      {"late_signal", take_late_timer_signal},
                                                      {"signal_stack", watch_signal_stack},
                                                      {"undumpable", undumpable},
                                                      {"wrapper", as_wrapper},
                                                      {"zombie", with_zombie}};
  MUST(argc >= 2 && shapes.contains(argv[1]));
  arguments = argv;
  hold_back_the_end();
  shapes.at(argv[1])();
  say("ok");
}
