#include "attach/inject/native/saved_frame.h"

#include <elf.h>

#include <bit>
#include <csignal>
#include <cstring>

#include "attach/inject/native/register_set.h"
#include "attach/inject/native/trampoline_layout.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

struct Frame {
  siginfo_t info;
  ucontext_t context;
};
constexpr std::size_t kRecords = offsetof(Frame, context.uc_mcontext.__reserved);
constexpr std::size_t kEndMark = 16;
static_assert(offsetof(Frame, context.uc_sigmask) == SAVED_MASK &&
              offsetof(Frame, context.uc_mcontext.regs) == SAVED_RESULT);
static_assert(offsetof(Frame, context.uc_mcontext.sp) == SAVED_SP &&
              offsetof(Frame, context.uc_mcontext.pc) == SAVED_RESUME);
static_assert(offsetof(Frame, context.uc_mcontext.pstate) == SAVED_FLAGS &&
              kRecords + offsetof(fpsimd_context, fpsr) == SAVED_FPSR);
static_assert(kRecords + offsetof(fpsimd_context, vregs) == SAVED_VECTORS &&
              kRecords + sizeof(fpsimd_context) + kEndMark == PLAIN_FRAME);

// Of linux/elf.h. Older headers lack them.
constexpr long kSve = 0x405;
constexpr long kStreamingSve = 0x40b;
constexpr long kMatrix = 0x40c;
constexpr long kGuardedStack = 0x410;

/// `user_sve_header` and `user_za_header`. The registers follow, laid out as in a signal's frame.
struct VectorHeader {
  std::uint32_t size, most_size;
  std::uint16_t length, most_length, flags, reserved;

  /// Else they are all in the NEON registers.
  [[nodiscard]] bool has_sve_registers() const { return (flags & 1U) != 0; }
};
static_assert(sizeof(VectorHeader) == sizeof(sve_context));

constexpr unsigned kLongestVector = 64;
constexpr std::size_t sve_record_size(unsigned length) { return (SVE_SIG_CONTEXT_SIZE(length / 16) + 15) / 16 * 16; }
static_assert(PLAIN_FRAME + sve_record_size(kLongestVector) <= STACK_USE);

VectorHeader vector_header(pid_t tid, long set) {
  VectorHeader header{};
  read_register_set(tid, set, writable_bytes_of(header));
  return header;
}

bool is_at_call(const ThreadRegisters& registers) { return registers.place != ThreadRegisters::Place::elsewhere; }

}  // namespace

const char* hindrance_in(const ThreadRegisters& registers) {
  std::array<std::uint64_t, 3> guard{};
  read_register_set(registers.tid, kGuardedStack, writable_bytes_of(guard));
  if ((guard[0] & 1U) != 0) return "on a guarded control stack, which forbids borrowing a thread";
  if (vector_header(registers.tid, kMatrix).size > sizeof(VectorHeader) ||
      vector_header(registers.tid, kStreamingSve).has_sve_registers()) {
    return "in SME's streaming mode, or with its matrix in use";
  }
  const VectorHeader vectors = vector_header(registers.tid, kSve);
  const bool is_too_long = !is_at_call(registers) && vectors.has_sve_registers() && vectors.length > kLongestVector;
  return is_too_long ? "in code with SVE vectors of over 512 bits" : nullptr;
}

Address push_frame(const RemoteProcess& process, const ThreadRegisters& registers) {
  Frame frame{};
  frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;  // No valid mode, so the kernel changes nothing.
  mcontext_t& saved = frame.context.uc_mcontext;
  std::ranges::copy(registers.general.regs, &saved.regs[0]);
  saved.sp = registers.general.sp;
  saved.pc = registers.general.pc;
  saved.pstate = registers.general.pstate;

  user_fpsimd_struct neon{};
  if (read_register_set(registers.tid, NT_PRFPREG, writable_bytes_of(neon)) == 0)
    fail_with_errno("cannot read its registers");
  fpsimd_context first{{FPSIMD_MAGIC, sizeof first}, neon.fpsr, neon.fpcr};
  std::ranges::copy(neon.vregs, &first.vregs[0]);
  std::memcpy(&saved.__reserved[0], &first, sizeof first);

  std::size_t size = PLAIN_FRAME;
  if (const auto header = vector_header(registers.tid, kSve); !is_at_call(registers) && header.has_sve_registers()) {
    const auto record =
        std::as_writable_bytes(std::span(saved.__reserved).subspan(sizeof first, sve_record_size(header.length)));
    if (read_register_set(registers.tid, kSve, record) != record.size()) fail_with_errno("cannot read its registers");
    const sve_context second{{SVE_MAGIC, static_cast<std::uint32_t>(record.size())}, header.length};
    std::memcpy(record.data(), &second, sizeof second);
    size += record.size();
  }
  // `rt_sigreturn` wants a frame of the full size to end within the address space, whose own size is a power of two.
  // Without randomisation, the first thread's stack is at its very top.
  const Address sp = registers.general.sp;
  const Address start = std::min(sp - size, std::bit_ceil(sp) - sizeof frame) & ~Address{15};
  if (!process.write(start, bytes_of(frame).first(size))) fail_with_errno("cannot write to its stack");
  return start;
}

}  // namespace stacktap
