// The changes to a thread's registers that lead into the trampoline, on aarch64.
#include "attach/inject/trampoline.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <fmt/core.h>

#include <cstring>

#include "attach/inject/native/saved_frame.h"
#include "attach/inject/native/trampoline_layout.h"
#include "core/arch/arm_code/instruction.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays): labels in trampoline.S.
extern "C" const std::byte stacktap_trampoline_entry[], stacktap_trampoline_after_return[];

namespace stacktap {
namespace {

constexpr Address kBranchType = 3U << 10U;  // Of PSTATE: the kind of jump that led to the next instruction.

bool is_timed_futex_wait(const proc::BlockedAt& call) { return call.number == SYS_futex && call.arguments[3] != 0; }

/// Whether only the kernel knows how much of the sleep is left.
bool resumes_sleep(const proc::BlockedAt& call) {
  return call.number == SYS_restart_syscall || call.number == SYS_nanosleep ||
         (call.number == SYS_clock_nanosleep && (call.arguments[1] & TIMER_ABSTIME) == 0) ||
         (is_timed_futex_wait(call) && (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT);
}

/// Of a call that the kernel has wound back: whether SA_RESTART lets it go on after a handler.
bool obeys_restart_flag(const proc::BlockedAt& call) {
  constexpr std::array<long, 7> kAlwaysEnded{SYS_restart_syscall, SYS_nanosleep,     SYS_clock_nanosleep, SYS_ppoll,
                                             SYS_pselect6,        SYS_rt_sigsuspend, SYS_msgrcv};
  return std::ranges::count(kAlwaysEnded, call.number) == 0 && !is_timed_futex_wait(call);
}

/// Whether `io_uring_enter` has submitted all, and went on to wait for one completion.
bool has_waited_in_ring(const proc::BlockedAt& call, long result) {
  constexpr unsigned kGetEvents = 1;
  return (call.arguments[3] & kGetEvents) != 0 && static_cast<unsigned>(call.arguments[2]) == 1 &&
         result == static_cast<unsigned>(call.arguments[1]);
}

/// A thread that is just back from a signal handler looks as if it left the call, with what the handler left in x0 as
/// the first argument. So a call that was not seen asleep counts only if that argument is one that it could sleep on.
bool can_have_slept(pid_t tid, const proc::BlockedAt& call) {
  if (call.number == SYS_rt_sigtimedwait)
    return call.arguments[0] >= kPageSize && static_cast<long>(call.arguments[0]) > 0;
  if (call.number == SYS_semop || call.number == SYS_semtimedop || call.number == SYS_io_getevents)
    return static_cast<long>(call.arguments[0]) >= 0;
  const std::string file = proc::read_link(proc::path(tid, fmt::format("fd/{}", static_cast<int>(call.arguments[0]))));
  if (call.number == SYS_epoll_pwait || call.number == SYS_epoll_pwait2) return file == "anon_inode:[eventpoll]";
  if (call.number == SYS_io_uring_enter) return file == "anon_inode:[io_uring]";
  const std::string info = proc::read(tid, fmt::format("fdinfo/{}", static_cast<int>(call.arguments[0])));
  const std::size_t flags = info.find("flags:");
  return flags != std::string::npos && (std::strtoul(&info[flags + sizeof "flags:"], nullptr, 8) & O_NONBLOCK) == 0;
}

/// Unless the handler had a stack of its own, its frame ended with a copy of x29 and x30.
bool may_be_back_from_handler(const RemoteProcess& process, const user_regs_struct& registers) {
  std::array<Address, 2> record{};
  return process.read(registers.sp - sizeof record, writable_bytes_of(record)) && record[0] == registers.regs[29] &&
         record[1] == registers.regs[30];
}

}  // namespace

// It may have slept for a moment, or not have begun. Only the kernel knows which, so it is left to the kernel.
// glibc's check for cancellation needs no care: `rt_sigreturn` lets the signal in at the program's own pc.
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
bool Trampoline::must_reach_its_call(const ThreadRegisters& registers) const {
  return registers.place == ThreadRegisters::Place::before_call;
}

unwind::Registers Trampoline::program_registers(const ThreadRegisters& registers) const {
  unwind::Registers program = unwind_registers(registers);
  // A thread that was wound back is named by the place at which it slept.
  if (was_interrupted(registers)) program.values[unwind::Registers::kProgramCounter] += a64::kSize;
  while (program.pc() == after_transfer() &&
         process_.read(program.sp() + SAVED_RESULT, writable_bytes_of(program.values))) {
  }
  return program;
}

bool Trampoline::repair_call(pid_t tid, ThreadRegisters& registers) const {
  if (registers.place != ThreadRegisters::Place::after_call) return false;
  const proc::BlockedAt call = *call_of(registers);
  const long result = result_of(registers);
  const bool in_ring = call.number == SYS_io_uring_enter;
  const bool partial =
      in_ring ? has_waited_in_ring(call, result) : result > 0 && static_cast<Address>(result) < call.arguments[2];
  if (result != -EINTR && !partial) return false;
  const StopEffect effect = effect_of_stop(tid, call);
  // A thread may have entered any call since it was chosen. EINTR means that nothing was done, except from `close`.
  if (effect == StopEffect::none || call.number == SYS_close) return false;
  if (partial && ((effect != StopEffect::short_count && !in_ring) || start_ == 0)) return false;
  user_regs_struct& general = registers.general;
  if (!registers.was_seen_asleep &&
      (!can_have_slept(tid, call) || (partial && may_be_back_from_handler(process_, general))))
    return false;
  if (partial) {
    install();
    general.sp = push_frame(process_, registers);
    general.regs[1] = in_ring ? 0 : general.regs[1] + general.regs[0];
    if (!in_ring) general.regs[2] -= general.regs[0];
    general.pc = after_transfer();
  }
  general.regs[0] = registers.first_argument;
  general.pc -= a64::kSize;
  registers.place = ThreadRegisters::Place::repaired;
  return true;
}

Trampoline::Diversion Trampoline::divert(const ThreadRegisters& registers) const {
  install();
  const bool is_wound_back = registers.place == ThreadRegisters::Place::wound_back;
  Diversion diversion{registers, was_interrupted(registers), is_wound_back && obeys_restart_flag(*call_of(registers)),
                      registers.general.pc + a64::kSize};
  user_regs_struct& next = diversion.registers.general;
  if (is_wound_back && resumes_sleep(*call_of(registers))) {
    next.regs[8] = SYS_restart_syscall;
    next.regs[0] = next.pc;
  }
  next.sp = push_frame(process_, diversion.registers);
  next.pc = entry();
  next.pstate &= ~kBranchType;
  diversion.registers.place = ThreadRegisters::Place::elsewhere;
  return diversion;
}

void Trampoline::fill_stub(std::span<std::byte> stub, Address at, Address returns_to) const {
  const Address target = entry() + (reinterpret_cast<Address>(&stacktap_trampoline_after_return[0]) -
                                    reinterpret_cast<Address>(&stacktap_trampoline_entry[0]));
  const a64::Word branch = 0x1400'0000 | ((target - (at + a64::kSize)) / a64::kSize & 0x03ff'ffff);
  std::memcpy(&stub[a64::kSize], &branch, sizeof branch);
  std::memcpy(&stub[2 * a64::kSize], &returns_to, sizeof returns_to);
}

}  // namespace stacktap
