#include "tests/agent/stepped_workloads.h"

#include <alloca.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <thread>

#include "core/arch/native/machine.h"

// Frames that compilers seldom make: one whose CFA is in rbx, one whose CFA is loaded from the stack, as in OpenSSL,
// and one whose return address is in a register, as in vfork. The first two call their argument.
extern "C" void cfa_in_register(void (*)());
extern "C" void cfa_on_stack(void (*)());
extern "C" void return_address_in_register();
extern "C" void set_trap_flag(unsigned long set);
asm(R"(
        .text
cfa_in_register:
        .cfi_startproc
        push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16
        mov %rsp, %rbx; .cfi_def_cfa_register %rbx
        and $-64, %rsp
        call *%rdi
        mov %rbx, %rsp; .cfi_def_cfa_register %rsp
        pop %rbx; .cfi_def_cfa_offset 8; .cfi_restore %rbx
        ret
        .cfi_endproc
cfa_on_stack:
        .cfi_startproc
        mov %rsp, %rax; .cfi_def_cfa_register %rax
        sub $100, %rsp
        and $-64, %rsp
        mov %rax, 16(%rsp); .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8  # CFA = *(rsp + 16) + 8
        call *%rdi
        mov 16(%rsp), %rsp; .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc
return_address_in_register:
        .cfi_startproc
        pop %rdi; .cfi_def_cfa_offset 0; .cfi_register %rip, %rdi
        movq $0, -8(%rsp)
        push %rdi; .cfi_def_cfa_offset 8; .cfi_offset %rip, -8
        ret
        .cfi_endproc
set_trap_flag:
        .cfi_startproc
        pushf; .cfi_def_cfa_offset 16
        shl $8, %rdi
        andq $~0x100, (%rsp)
        or %rdi, (%rsp)
        popf; .cfi_def_cfa_offset 8
        ret
        .cfi_endproc
)");

namespace stacktap::test {
namespace {

struct Stepping {
  Stepping() { set_trap_flag(1); }
  ~Stepping() { set_trap_flag(0); }
};

/// Makes the compiler keep `value`, and keeps the call before it from becoming a jump.
template <class T>
[[gnu::always_inline]] inline void keep(T value) {
  asm volatile("" : : "r"(value) : "memory");
}

[[gnu::noipa]] long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

/// Saves and spoils every register that a caller's frame could hang on.
[[gnu::noipa]] void spoil_registers() {
  asm volatile("mov $1, %%ebx; mov $2, %%ebp; mov $3, %%r12d" : : : "rbx", "rbp", "r12", "r13", "r14", "r15");
  keep(fibonacci(3));
}

[[gnu::noipa]] void large_frame() {
  std::array<char, 100'000> bytes;
  keep(bytes.data());
  spoil_registers();
  keep(0);
}

[[gnu::noipa]] void variable_frame(std::size_t size) {
  keep(alloca(size));
  size > 100 ? variable_frame(size / 3) : spoil_registers();
  keep(0);
}

[[gnu::noipa]] void aligned_frame() {
  alignas(256) char byte = 0;
  keep(&byte);
  variable_frame(1000);
  keep(0);
}

/// With both, GCC reaches the caller's frame through a pointer that it keeps on the stack.
[[gnu::noipa]] void aligned_variable_frame(std::size_t size) {
  alignas(64) char byte = 0;
  keep(&byte);
  keep(alloca(size));
  aligned_frame();
  keep(0);
}

void calls() {
  const Stepping stepping;
  keep(fibonacci(10));
  large_frame();
}

void lazy_binding() {
  const Stepping stepping;
  for (int call = 0; call < 2; ++call) keep(getppid() + getpgrp());
}

void vdso() {
  timespec now{};
  const Stepping stepping;
  for (const clockid_t clock : {CLOCK_MONOTONIC, CLOCK_REALTIME_COARSE, CLOCK_THREAD_CPUTIME_ID}) {
    clock_gettime(clock, &now);
  }
}

void libc() {
  std::array<int, 8> numbers{5, 3, 8, 1, 9, 2, 7, 4};
  std::array<char, 400> text{};
  const Stepping stepping;
  std::qsort(numbers.data(), numbers.size(), sizeof(int), [](const void* left, const void* right) {
    return *static_cast<const int*>(left) - *static_cast<const int*>(right);
  });
  keep(std::snprintf(text.data(), text.size(), "%f %s", 1.5e30, "and more"));
  keep(std::strtod(text.data(), nullptr) > 0);
  std::map<int, std::string> allocated;
  for (const int number : numbers) allocated[number] = text.data();
}

void variable_frames() {
  const Stepping stepping;
  aligned_variable_frame(300);
  keep(alloca(fibonacci(5)));  // So this frame needs the frame pointer that its callee restores.
}

void unusual_cfi() {
  const Stepping stepping;
  cfa_in_register([] { cfa_on_stack([] { aligned_variable_frame(10); }); });
  cfa_on_stack([] { cfa_in_register(large_frame); });
  cfa_in_register(return_address_in_register);
}

/// From the thread's stack to a lower one, and from there to a higher one.
void other_stacks() {
  struct alignas(16) Stack {
    std::array<char, 1U << 18U> bytes;
  };
  static std::array<Stack, 2> stacks;
  const Stepping stepping;
  const auto go_higher = [](void*) {
    stacktap_call_on_stack(
        nullptr, [](void*) { aligned_variable_frame(10); }, stacks[1].bytes.end());
  };
  stacktap_call_on_stack(nullptr, go_higher, stacks[0].bytes.end());
}

void on_signal(int number, void (*handler)(int), int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
}

/// One handler interrupts another, from a stack of its own. Each leaves the trap flag set, to step through its return.
void signals() {
  static std::array<char, 1U << 18U> other_stack;
  const stack_t stack{.ss_sp = other_stack.data(), .ss_size = other_stack.size()};
  sigaltstack(&stack, nullptr);
  const auto handler = [](int number) {
    set_trap_flag(1);
    aligned_variable_frame(10);
    if (number == SIGUSR1) keep(raise(SIGUSR2));
  };
  on_signal(SIGUSR1, handler, 0);
  on_signal(SIGUSR2, handler, SA_ONSTACK);
  const Stepping stepping;
  cfa_in_register([] { keep(raise(SIGUSR1)); });
}

void long_jump() {
  static sigjmp_buf place;
  const Stepping stepping;
  if (sigsetjmp(place, 1) == 0) cfa_on_stack([] { siglongjmp(place, 1); });
}

void thread() { std::thread(variable_frames).join(); }

void fiber() {
  static std::array<char, 1U << 18U> stack;
  ucontext_t back{};
  ucontext_t context{};
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  context.uc_link = &back;
  makecontext(&context, variable_frames, 0);
  swapcontext(&back, &context);
}

}  // namespace

Workload workload_named(std::string_view name) {
  const std::map<std::string_view, Workload> workloads{{"calls", {calls}},
                                                       {"lazy_binding", {lazy_binding, "ld-linux"}},
                                                       {"vdso", {vdso, "vdso"}},
                                                       {"libc", {libc, "libstdc++"}},
                                                       {"variable_frames", {variable_frames}},
                                                       {"unusual_cfi", {unusual_cfi}},
                                                       {"other_stacks", {other_stacks}},
                                                       {"signals", {signals, "libc"}},
                                                       {"longjmp", {long_jump, "libc"}},
                                                       {"thread", {thread}},
                                                       {"fiber", {fiber}}};
  return workloads.at(name);
}

}  // namespace stacktap::test
