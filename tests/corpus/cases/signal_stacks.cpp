// Where the program's handlers run, with SA_ONSTACK and with or without a stack for it.
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <thread>

#include "core/arch/native/machine.h"
#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

constexpr std::size_t kLargestSignalFrame = 64 * 1024;

thread_local std::uintptr_t handler_frame = 0;
thread_local int handlers_run = 0;

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

void note_frame(int /*signal*/) {
  handler_frame = number_of(__builtin_frame_address(0));
  ++handlers_run;
}

[[gnu::noinline]] bool was_handled_on_this_stack() {
  return number_of(__builtin_frame_address(0)) - handler_frame < kLargestSignalFrame;
}

void raise_on_own_stack(int signal) {
  for (; keep_going(); burn(3)) expect(raise(signal) == 0 && was_handled_on_this_stack());
}

void raise_on_signal_stack(std::size_t size) {
  const stack_t stack{.ss_sp = guarded_memory(size), .ss_flags = 0, .ss_size = size};
  expect(sigaltstack(&stack, nullptr) == 0);
  for (; keep_going(); burn(3)) expect(raise(SIGUSR1) == 0 && handler_frame - number_of(stack.ss_sp) < size);
}

CORPUS_CASE(deep_handler_with_no_signal_stack) {
  const auto use_a_megabyte = [](int /*signal*/) {
    std::array<volatile char, 1U << 20U> locals;
    for (std::size_t left = locals.size(); left > 0; left -= 512) locals[left - 1] = 1;
    burn();
  };
  handle(SIGUSR1, use_a_megabyte, SA_ONSTACK);
  const auto keep_raising = [] {
    for (; keep_going(); burn(3)) expect(raise(SIGUSR1) == 0);
  };
  const std::jthread other(keep_raising);
  keep_raising();
}

CORPUS_CASE(only_some_threads_have_signal_stacks) {
  handle(SIGUSR1, note_frame, SA_ONSTACK);
  const std::jthread other(raise_on_signal_stack, kLargestSignalFrame);
  raise_on_own_stack(SIGUSR1);
}

CORPUS_CASE(barely_sufficient_signal_stack_is_used) {
  handle(SIGUSR1, note_frame, SA_ONSTACK);
  raise_on_signal_stack(std::max<std::size_t>(getauxval(AT_MINSIGSTKSZ), 4096) + 1024);
}

CORPUS_CASE(two_signals_at_once_with_no_signal_stack) {
  handle(SIGUSR1, note_frame, SA_ONSTACK);
  static std::uintptr_t second_frame = 0;
  handle(SIGUSR2, [](int /*signal*/) { second_frame = number_of(__builtin_frame_address(0)); });
  const sigset_t none = set_of({});
  await_profiler();
  for (int turn = 0; keep_going(); ++turn, burn(3)) {
    set_mask(set_of({SIGUSR1, SIGUSR2}));
    expect(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);
    handler_frame = second_frame = 0;
    turn % 2 == 0 ? set_mask(none) : expect(sigsuspend(&none) == -1);
    expect(was_handled_on_this_stack());
    handler_frame = second_frame;
    expect(was_handled_on_this_stack());
  }
}

CORPUS_CASE(handlers_of_both_sampling_signals_keep_to_their_stack) {
  handle(SIGURG, note_frame, SA_ONSTACK);
  handle(SIGSTKFLT, note_frame);
  const std::jthread other(raise_on_own_stack, SIGURG);
  raise_on_own_stack(SIGSTKFLT);
}

CORPUS_CASE(handler_with_no_signal_stack_sets_one) {
  static const stack_t stack{
      .ss_sp = guarded_memory(kLargestSignalFrame), .ss_flags = 0, .ss_size = kLargestSignalFrame};
  const auto set_and_remove = [](int /*signal*/) {
    stack_t before{};
    expect(sigaltstack(&stack, &before) == 0 && before.ss_flags == SS_DISABLE && sigaltstack(&before, nullptr) == 0);
  };
  handle(SIGUSR1, set_and_remove, SA_ONSTACK);
  await_profiler();
  for (; keep_going(); burn(3)) expect(raise(SIGUSR1) == 0);
}

#ifdef __x86_64__
constexpr int kUndefined = ILL_ILLOPN;
#else
constexpr int kUndefined = ILL_ILLOPC;
#endif

CORPUS_CASE(handler_on_a_moved_frame_has_its_mask_and_context) {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  action.sa_mask = set_of({SIGTERM});
  action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    expect(signal == SIGILL && info->si_code == kUndefined);
    expect(is_blocked(SIGILL) && is_blocked(SIGTERM) && is_blocked(SIGHUP) && !is_blocked(SIGINT));
    mcontext_t& saved = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
    saved.gregs[REG_RIP] += 2;
    ++saved.fpregs->_xmm[7].element[0];
#else
    saved.pc += 4;
    ++reinterpret_cast<fpsimd_context*>(saved.__reserved)->vregs[7];
#endif
    burn();
  };
  expect(sigaction(SIGILL, &action, nullptr) == 0);
  set_mask(set_of({SIGHUP}));
  for (std::uint32_t turn = 1; keep_going(); ++turn, burn()) {
    std::uint32_t value = turn;
#ifdef __x86_64__
    asm volatile("movd %0, %%xmm7; ud2; movd %%xmm7, %0" : "+r"(value) : : "xmm7", "memory");
#else
    asm volatile("fmov s7, %w0; udf 0; fmov %w0, s7" : "+r"(value) : : "v7", "memory");
#endif
    expect(value == turn + 1 && !is_blocked(SIGTERM));
  }
}

CORPUS_CASE(actions_with_sa_onstack_read_back_and_chain) {
  struct RawAction {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)();
    std::uint64_t mask;
  };
  static RawAction unseen;
  await_profiler();
  for (; keep_going(); burn(5)) {
    handle(SIGUSR1, note_frame, SA_ONSTACK);
    struct sigaction read {};
    RawAction raw{};
    expect(sigaction(SIGUSR1, nullptr, &read) == 0 && read.sa_handler == note_frame &&
           sigisemptyset(&read.sa_mask) == 1);
    expect(syscall(SYS_rt_sigaction, SIGUSR1, nullptr, &raw, 8) == 0 && raw.handler == note_frame && raw.mask == 0);
    expect(syscall(SYS_rt_sigaction, SIGUSR2, &raw, nullptr, 8) == 0 && raise(SIGUSR2) == 0 &&
           was_handled_on_this_stack());
    expect(signal(SIGUSR2, SIG_DFL) == note_frame);

    stacktap::agent::raw_syscall(SYS_rt_sigaction, SIGUSR1, 0, &unseen, 8);
    handle(
        SIGUSR1, [](int signal) { unseen.handler(signal), ++handlers_run; }, SA_ONSTACK);
    handlers_run = 0;
    expect(raise(SIGUSR1) == 0 && handlers_run == 2);
  }
}

CORPUS_CASE(overflow_with_no_signal_stack_is_fatal) {
  const auto overflow = [] {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    handle(
        SIGSEGV, [](int /*signal*/) { _exit(1); }, SA_ONSTACK);
#ifdef __x86_64__
    asm volatile("mov %0, %%rsp; push %%rax" : : "r"(guarded_memory(1)));
#else
    asm volatile("mov sp, %0; str x0, [sp, #-16]!" : : "r"(guarded_memory(1)));
#endif
  };
  await_profiler();
  expect(status_of(in_child(overflow)) == 128 + SIGSEGV);
  burn_to_the_end();
}

}  // namespace
}  // namespace corpus
