// What would show a program that it is being stepped, or break under the trap flag.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <x86intrin.h>

#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "tests/corpus/cases/harness.h"

/// glibc has them from 2.35.
extern "C" [[gnu::weak]] const std::ptrdiff_t __rseq_offset;  // NOLINT(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] const unsigned __rseq_size;          // NOLINT(bugprone-reserved-identifier)

namespace corpus {
namespace {

constexpr std::uint64_t kStepFlag = 1U << 8U;

/// Most of the case's time goes to `turn`, so that most samples land just before what it does.
template <class Turn>
void repeat_between_bursts(int turns, Turn turn) {
  for (; keep_going(); burn()) {
    for (int done = 0; done < turns; ++done) turn();
  }
}

/// Slow, and only a few instructions.
void dawdle() {
  for (int pauses = 0; pauses < 8; ++pauses) _mm_pause();
}

greg_t& saved(void* context, int which) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[which]; }

void handle_with_context(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  expect(sigaction(signal, &action, nullptr) == 0);
}

CORPUS_CASE(reads_and_restores_its_flags) {
  repeat_between_bursts(1000, [] {
    dawdle();
    const std::uint64_t flags = __readeflags();
    expect((flags & kStepFlag) == 0);
    dawdle();
    __writeeflags(flags);
  });
}

CORPUS_CASE(reads_its_flags_after_a_system_call) {
  repeat_between_bursts(500, [] {
    dawdle();
    long result = SYS_getppid;
    std::uint64_t flags = 0;
    asm volatile("syscall; mov %%r11, %1" : "+a"(result), "=r"(flags) : : "rcx", "r11", "memory");
    expect((flags & kStepFlag) == 0);
  });
}

// No trap comes after a load of the stack segment, so the next instruction runs unseen.
CORPUS_CASE(reads_its_flags_behind_a_segment_load) {
  repeat_between_bursts(1000, [] {
    dawdle();
    std::uint64_t flags = 0;
    asm volatile("lea -128(%%rsp), %%rsp; mov %%ss, %k0; mov %k0, %%ss; pushf; pop %0; lea 128(%%rsp), %%rsp"
                 : "=r"(flags));
    expect((flags & kStepFlag) == 0);
  });
}

CORPUS_CASE(fault_handler_sees_its_own_flags_and_mask) {
  static int faults = 0;
  handle_with_context(SIGSEGV, [](int /*signal*/, siginfo_t* info, void* context) {
    const sigset_t& before = static_cast<ucontext_t*>(context)->uc_sigmask;
    expect(info->si_addr == nullptr && (saved(context, REG_EFL) & kStepFlag) == 0);
    expect(sigismember(&before, SIGTERM) == 0 && sigismember(&before, SIGUSR1) == 1 && !is_blocked(SIGTERM));
    saved(context, REG_RIP) += 2;
    ++faults;
  });
  set_mask(set_of({SIGUSR1}));
  int expected = 0;
  repeat_between_bursts(100, [&] {
    dawdle();
    std::uintptr_t null = 0;
    asm volatile("mov (%%rax), %%eax" : "+a"(null) : : "memory");
    expect(faults == ++expected);
  });
}

CORPUS_CASE(jumps_out_of_a_fault_without_its_mask) {
  static jmp_buf back;
  await_profiler();
  repeat_between_bursts(100, [] {
    if (_setjmp(back) != 0) return expect(!is_blocked(SIGTERM) && !is_blocked(SIGFPE));
    expect(sysv_signal(SIGFPE, [](int /*signal*/) { _longjmp(back, 1); }) == SIG_DFL);
    dawdle();
    asm volatile("xor %%ecx, %%ecx; div %%ecx" : : : "eax", "ecx", "edx", "memory");
    expect(false);
  });
}

CORPUS_CASE(handles_its_own_breakpoints) {
  static volatile int traps = 0;
  burn(100);
  handle_with_context(SIGTRAP, [](int /*signal*/, siginfo_t* info, void* /*context*/) {
    expect(info->si_code == SI_KERNEL);
    traps = traps + 1;
  });
  int expected = 0;
  repeat_between_bursts(10, [&] {
    dawdle();
    asm volatile("int3");
    expect(traps == ++expected);
  });
}

CORPUS_CASE(steps_itself) {
  static volatile int steps = 0;
  handle_with_context(SIGTRAP, [](int /*signal*/, siginfo_t* /*info*/, void* context) {
    steps = steps + 1;
    if (steps == 3) saved(context, REG_EFL) &= ~static_cast<greg_t>(kStepFlag);
  });
  repeat_between_bursts(4, [] {
    steps = 0;
    __writeeflags(__readeflags() | kStepFlag);
    asm volatile("nop; nop; nop; nop; nop" : : : "memory");
    expect(steps == 3);
  });
}

CORPUS_CASE(ends_by_a_breakpoint_that_it_ignores, .status = 128 + SIGTRAP) {
  burn_to_the_end();
  handle(SIGTRAP, SIG_IGN);
  expect(raise(SIGTRAP) == 0);
  declare_done();
  asm volatile("int3");
}

CORPUS_CASE(ignores_sigtrap_only_while_it_spawns) {
  std::thread worker(burn_to_the_end);
  while (keep_going()) {
    usleep(5000);
    handle(SIGTRAP, SIG_IGN);
    expect(system("kill -TRAP $$") == 0);
    handle(SIGTRAP, SIG_DFL);
  }
  worker.join();
}

CORPUS_CASE(takes_every_sigtrap_while_others_block_it) {
  set_mask(all_signals());
  std::thread worker(burn_to_the_end);
  const sigset_t trap = set_of({SIGTRAP});
  const timespec patience{.tv_sec = 30};
  for (; keep_going(); usleep(200))
    expect(kill(getpid(), SIGTRAP) == 0 && sigtimedwait(&trap, nullptr, &patience) == SIGTRAP);
  worker.join();
}

// The sender knows that the other thread runs at most a few more instructions once the barrier is through.
CORPUS_CASE(signal_stops_another_thread_at_once) {
  static std::atomic<std::uint64_t> turns = 0;
  static std::atomic<std::uint64_t> turns_at_signal = 0;
  static std::atomic<bool> is_over = false;
  handle(SIGUSR1, [](int /*signal*/) { turns_at_signal = turns.load(); });
  std::thread spinner([] {
    while (!is_over) ++turns, dawdle();
  });
  for (; keep_going(); burn(5)) {
    turns_at_signal = UINT64_MAX;
    expect(pthread_kill(spinner.native_handle(), SIGUSR1) == 0);
    // Taking a page away interrupts every CPU that runs this process.
    auto* page = static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    *page = 1;
    expect(munmap(const_cast<char*>(page), 1) == 0);
    const std::uint64_t before = turns;
    while (turns_at_signal == UINT64_MAX) std::this_thread::yield();
    expect(turns_at_signal <= before + 1);
  }
  is_over = true;
  spinner.join();
}

/// Adds one without a lock, unless the thread is interrupted on the way. Then it returns false.
bool add_in_restartable_sequence(std::uint64_t* counter) {  // NOLINT(readability-non-const-parameter)
  asm goto(
      ".pushsection .data.rel.ro, \"aw\"; .balign 32; 3: .long 0, 0; .quad 1f, 2f - 1f, 4f; .popsection\n"
      "lea 3b(%%rip), %%rax; mov %%rax, %%fs:8(%1)\n"
      "1: mov (%0), %%rax; pause; pause; inc %%rax; mov %%rax, (%0)\n"
      "2: jmp 5f; .long 0x53053053; 4: jmp %l[aborted]; 5:"
      :
      : "r"(counter), "r"(__rseq_offset)
      : "rax", "memory"
      : aborted);
  return true;
aborted:
  return false;
}

CORPUS_CASE(counts_in_restartable_sequences) {
  if (&__rseq_size == nullptr || __rseq_size == 0) return burn_to_the_end();
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  expect(sched_setaffinity(0, sizeof one, &one) == 0);
  std::uint64_t counter = 0;
  std::atomic<std::uint64_t> added = 0;
  on_threads(2, [&] {
    repeat_between_bursts(2000, [&] {
      while (!add_in_restartable_sequence(&counter)) continue;
      ++added;
    });
  });
  expect(counter == added);
}

}  // namespace
}  // namespace corpus
