// The changes to a thread's registers that lead into the trampoline, on x86-64.
#include <cpuid.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "attach/inject/native/trampoline_layout.h"
#include "attach/inject/trampoline.h"
#include "core/arch/native/single_step.h"
#include "record/system/errors.h"

extern "C" bool stacktap_trampoline_has_xsave;

namespace stacktap {
namespace {

/// Old CPUs lack it, and so do the default models of some hypervisors.
[[gnu::constructor]] void tell_trampoline_of_xsave() {
  std::array<unsigned, 4> answer{};
  __get_cpuid(1, &answer.front(), &answer[1], &answer[2], &answer[3]);
  stacktap_trampoline_has_xsave = (answer[2] & bit_OSXSAVE) != 0;
}

// What a call returns inside the kernel to be issued again: include/linux/errno.h.
constexpr long kRestartUnlessHandlerObjects = -512;  // ERESTARTSYS
constexpr long kRestartAlways = -513;                // ERESTARTNOINTR
constexpr long kRestartUnlessHandled = -514;         // ERESTARTNOHAND
constexpr long kRestartFromBlock = -516;             // ERESTART_RESTARTBLOCK
constexpr Address kSyscallSize = 2;
constexpr auto kNoCall = ~0ULL;

bool will_restart(const ThreadRegisters& registers) {
  const long result = result_of(registers);
  return call_of(registers) && (result == kRestartUnlessHandlerObjects || result == kRestartAlways ||
                                result == kRestartUnlessHandled || result == kRestartFromBlock);
}

/// Since 2.41, glibc makes every call that can be cancelled from `__syscall_cancel_arch`. That tests the thread's flag
/// first, and from there to the call the handler of the cancellation signal acts by the interrupted pc. So a thread
/// that takes the signal in the trampoline must come back to the test, or it would sleep through its cancellation.
constexpr std::array<std::uint8_t, 5> kCancellationTest{0xf6, 0x07, 0x08, 0x0f, 0x85};  // testb $8, (%rdi); jne
constexpr std::array<std::uint8_t, 7> kCancellableCall{0x4c, 0x89, 0x5c, 0x24, 0x08,    // mov %r11, 8(%rsp)
                                                       0x0f, 0x05};                     // syscall
constexpr Address kFromTestToCall = 42;

template <std::size_t kSize>
bool has_code(const RemoteProcess& process, Address address, const std::array<std::uint8_t, kSize>& expected) {
  std::array<std::uint8_t, kSize> present{};
  return process.read(address, writable_bytes_of(present)) && present == expected;
}

bool is_cancellable_call(const RemoteProcess& process, Address call) {
  return has_code(process, call + kSyscallSize - kCancellableCall.size(), kCancellableCall) &&
         has_code(process, call - kFromTestToCall, kCancellationTest);
}

/// `registers` are about to issue a call. If it is that one, this undoes the moves that lead from the test to it.
void rewind_to_cancellation_check(const RemoteProcess& process, ThreadRegisters& registers) {
  const ThreadRegisters call = registers;
  if (!is_cancellable_call(process, call.rip)) return;
  // The slot of the fifth argument was overwritten, and is not read again.
  if (!process.write(call.rsp + unwind::kWord, bytes_of(call.r8))) fail_with_errno("cannot write to its stack");
  registers.rdi = call.fs_base + CANCEL_FLAGS;
  std::tie(registers.rsi, registers.rdx, registers.rcx, registers.r8, registers.r9) =
      std::tie(call.rax, call.rdi, call.rsi, call.rdx, call.r10);
  registers.rip -= kFromTestToCall;
}

/// Whether `io_uring_enter` has submitted all, and went on to wait for one completion. Its result does not say how that
/// wait ended. A wait for several may have ended for good with fewer, so it is not made again.
bool has_waited_in_ring(const ThreadRegisters& registers) {
  constexpr unsigned kGetEvents = 1;
  return registers.orig_rax == SYS_io_uring_enter && (registers.r10 & kGetEvents) != 0 &&
         static_cast<unsigned>(registers.rdx) == 1 && registers.rax == static_cast<unsigned>(registers.rsi);
}

void push(const RemoteProcess& process, ThreadRegisters& registers, Address value) {
  registers.rsp -= sizeof value;
  if (!process.write(registers.rsp, bytes_of(value))) fail_with_errno("cannot write to its stack");
}

}  // namespace

bool read_registers(pid_t tid, const BeforeStop& /*before*/, ThreadRegisters& registers) {
  return ptrace(PTRACE_GETREGS, tid, nullptr, &registers) == 0;
}

bool write_registers(pid_t tid, const ThreadRegisters& registers) {
  return ptrace(PTRACE_SETREGS, tid, nullptr, &registers) == 0;
}

void prepare_release(pid_t /*tid*/, const ThreadRegisters& /*registers*/, int /*signal*/) {}

long result_of(const ThreadRegisters& registers) { return static_cast<long>(registers.rax); }

unwind::Registers unwind_registers(const ThreadRegisters& r) {
  return {{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15,
           r.rip},
          unwind::Registers::kAll};
}

std::optional<proc::BlockedAt> call_of(const ThreadRegisters& r) {
  if (static_cast<long>(r.orig_rax) < 0) return std::nullopt;
  return proc::BlockedAt{static_cast<long>(r.orig_rax), {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}, r.rsp, r.rip};
}

// The program's handler would see each instruction of a borrower's.
const char* hindrance_in(const ThreadRegisters& registers) {
  return (registers.eflags & agent::kTrapFlag) != 0 ? "under the trap flag, which the program has set" : nullptr;
}

bool was_interrupted(const ThreadRegisters& registers) {
  return will_restart(registers) && result_of(registers) != kRestartAlways;
}

// It has found itself not cancelled, and has yet to make the call that this was checked for.
bool Trampoline::must_reach_its_call(const ThreadRegisters& registers) const {
  // The thread is stopped meanwhile, and one read is nearly always enough to say no.
  std::array<std::uint8_t, kFromTestToCall + kCancellableCall.size()> near{};
  if (process_.read(registers.rip + kSyscallSize - kCancellableCall.size(), writable_bytes_of(near)) &&
      std::search(near.begin(), near.end(), kCancellableCall.begin(), kCancellableCall.end()) == near.end()) {
    return false;
  }
  for (Address distance = 0; distance < kFromTestToCall && !will_restart(registers); ++distance) {
    if (is_cancellable_call(process_, registers.rip + distance)) return true;
  }
  return false;
}

unwind::Registers Trampoline::program_registers(const ThreadRegisters& registers) const {
  ThreadRegisters program = registers;
  while (program.rip == after_transfer() &&
         process_.read(program.rsp + 3 * unwind::kWord, writable_bytes_of(program.rip))) {
    program.rsp += 4 * unwind::kWord + unwind::kRedZone;
  }
  return unwind_registers(program);
}

bool Trampoline::repair_call(pid_t tid, ThreadRegisters& registers) const {
  const auto call = call_of(registers);
  const long result = result_of(registers);
  const bool in_ring = registers.orig_rax == SYS_io_uring_enter;
  const bool partial = in_ring ? has_waited_in_ring(registers) : result > 0 && registers.rax < registers.rdx;
  if (!call || (result != -EINTR && !partial)) return false;
  const StopEffect effect = effect_of_stop(tid, *call);
  // A thread may have entered any call since it was chosen. EINTR means that nothing was done, except from `close`.
  if (effect == StopEffect::none || call->number == SYS_close) return false;
  if (partial) {
    if ((effect != StopEffect::short_count && !in_ring) || start_ == 0) return false;
    install();
    registers.rsp -= unwind::kRedZone;
    for (const Address value : {registers.rip, registers.rdx, registers.rsi, registers.rax})
      push(process_, registers, value);
    registers.rsi = in_ring ? 0 : registers.rsi + registers.rax;
    if (!in_ring) registers.rdx -= registers.rax;
    registers.rip = after_transfer();
  }
  registers.rax = static_cast<Address>(kRestartUnlessHandled);  // The kernel then does the rest, signals included.
  return true;
}

Trampoline::Diversion Trampoline::divert(const ThreadRegisters& registers) const {
  install();
  Diversion diversion{registers, was_interrupted(registers), result_of(registers) == kRestartUnlessHandlerObjects,
                      registers.rip};
  ThreadRegisters& next = diversion.registers;
  if (will_restart(registers)) {
    next.rax = result_of(registers) == kRestartFromBlock ? SYS_restart_syscall : registers.orig_rax;
    next.rip -= kSyscallSize;
  }
  next.orig_rax = kNoCall;
  if (will_restart(registers)) rewind_to_cancellation_check(process_, next);
  next.rsp -= unwind::kRedZone;
  push(process_, next, next.rip);
  next.rip = entry();
  return diversion;
}

void Trampoline::fill_stub(std::span<std::byte> stub, Address at, Address returns_to) const {
  const std::size_t jump_end = stub.size() - sizeof returns_to;
  const auto distance = static_cast<std::int32_t>(entry() - (at + jump_end));
  std::memcpy(&stub[jump_end - sizeof distance], &distance, sizeof distance);
  std::memcpy(&stub[jump_end], &returns_to, sizeof returns_to);
}

}  // namespace stacktap
