// Reads a stopped thread's registers, and tells from them and from its code which system call it is at.
#include <elf.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <algorithm>

#include "attach/inject/native/register_set.h"
#include "attach/inject/trampoline.h"
#include "core/arch/arm_code/instruction.h"

namespace stacktap {
namespace {

using Place = ThreadRegisters::Place;
constexpr int kNoCall = -1;

bool is_system_call_at(pid_t tid, Address address) {
  errno = 0;
  const auto word = static_cast<Address>(ptrace(PTRACE_PEEKTEXT, tid, address & ~(unwind::kWord - 1), nullptr));
  return errno == 0 && static_cast<a64::Word>(word >> (address % unwind::kWord * 8)) == a64::kSystemCall;
}

/// x0 at the thread's latest system call. The kernel keeps it, and shows it only while the thread has a call's number.
/// Should the tracer die meanwhile, the number does nothing: no stopped thread has a result that asks for a restart.
std::optional<Address> latest_first_argument(pid_t tid) {
  if (!write_register_set(tid, NT_ARM_SYSTEM_CALL, int{SYS_getpid})) return std::nullopt;
  const auto call = proc::blocked_at(tid);
  write_register_set(tid, NT_ARM_SYSTEM_CALL, kNoCall);
  return call ? std::optional(call->arguments[0]) : std::nullopt;
}

bool is_same_call(const proc::BlockedAt& one, const proc::BlockedAt& other) {
  return one.number == other.number && one.arguments == other.arguments && one.sp == other.sp && one.pc == other.pc;
}

}  // namespace

bool read_registers(pid_t tid, const BeforeStop& before, ThreadRegisters& registers) {
  const ThreadRegisters earlier = std::exchange(registers, {.tid = tid});
  int number = kNoCall;
  if (read_register_set(tid, NT_PRSTATUS, writable_bytes_of(registers.general)) == 0) return false;
  read_register_set(tid, NT_ARM_SYSTEM_CALL, writable_bytes_of(number));
  const user_regs_struct& general = registers.general;
  registers.first_argument = general.regs[0];
  if (number != kNoCall) {
    registers.place = Place::in_call;
  } else if (is_system_call_at(tid, general.pc)) {
    registers.place = Place::before_call;
  } else if (is_system_call_at(tid, general.pc - a64::kSize)) {
    const auto first = latest_first_argument(tid);
    registers.place = first ? Place::after_call : Place::elsewhere;
    registers.first_argument = first.value_or(0);
  }
  const auto call = call_of(registers);
  registers.was_seen_asleep = earlier.tid == 0 && call && before.call && is_same_call(*call, *before.call);
  if (registers.place == Place::before_call && registers.was_seen_asleep) registers.place = Place::wound_back;
  return true;
}

bool write_registers(pid_t tid, const ThreadRegisters& registers) {
  return write_register_set(tid, NT_PRSTATUS, registers.general);
}

// The kernel does not know that a repaired call was interrupted, so it would run a handler and then make the call.
void prepare_release(pid_t tid, const ThreadRegisters& registers, int signal) {
  if (registers.place != Place::repaired) return;
  const proc::Status status(tid);
  const std::uint64_t pending =
      (status.number("SigPnd", 16) | status.number("ShdPnd", 16)) & ~status.number("SigBlk", 16);
  const std::uint64_t taken = signal != 0 ? std::uint64_t{1} << (signal - 1) : 0;
  if (((pending | taken) & status.number("SigCgt", 16)) == 0) return;
  user_regs_struct ended = registers.general;
  ended.pc += a64::kSize;
  ended.regs[0] = static_cast<Address>(-EINTR);
  write_register_set(tid, NT_PRSTATUS, ended);
}

long result_of(const ThreadRegisters& registers) { return static_cast<long>(registers.general.regs[0]); }

unwind::Registers unwind_registers(const ThreadRegisters& registers) {
  auto all = unwind::Registers::of_frame(registers.general.pc, registers.general.sp, 0);
  std::ranges::copy(registers.general.regs, all.values.begin());
  all.known = unwind::Registers::kAll;
  return all;
}

std::optional<proc::BlockedAt> call_of(const ThreadRegisters& registers) {
  if (registers.place == Place::elsewhere) return std::nullopt;
  const auto& [x, sp, pc, flags] = registers.general;
  const bool is_past = registers.place == Place::after_call || registers.place == Place::in_call;
  return proc::BlockedAt{static_cast<int>(x[8]),
                         {registers.first_argument, x[1], x[2], x[3], x[4], x[5]},
                         sp,
                         is_past ? pc : pc + a64::kSize};
}

bool was_interrupted(const ThreadRegisters& registers) {
  return registers.place == Place::wound_back || registers.place == Place::repaired;
}

}  // namespace stacktap
