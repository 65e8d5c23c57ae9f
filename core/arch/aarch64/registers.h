// The aarch64 registers, as an unwinder sees them.
#pragma once

#include <sys/ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/arch/common/register_file.h"

namespace stacktap::unwind {

/// Nothing below the stack pointer belongs to the running function.
inline constexpr Address kRedZone = 0;

inline constexpr RegisterNumbers kRegisterNumbers{
    .frame_pointer = 29, .stack_pointer = 31, .return_address = 30, .program_counter = 32};
using Registers = RegisterFile<std::uint64_t, kRegisterNumbers>;

/// A call leaves its return address in `kReturnAddress`, and the callee saves it where it likes, or not at all.
inline constexpr bool kHasLinkRegister = true;

/// A return address less its signature. The instruction does nothing on a CPU that cannot sign.
[[nodiscard, gnu::always_inline]] inline Address without_signature(Address address) noexcept {
  register Address link asm("x30") = address;
  asm("hint 7" : "+r"(link));  // xpaclri
  return link;
}

/// The value of a DWARF register that no frame changes. CFI gives the size of a frame that holds SVE vectors by VG,
/// their length in words.
[[nodiscard]] inline std::optional<Address> constant_register(unsigned number) noexcept {
  constexpr unsigned kVectorGranules = 46;
  if (number != kVectorGranules) return std::nullopt;
  register Address value asm("x0");
  asm volatile("mrs %0, id_aa64pfr0_el1" : "=r"(value));  // The kernel answers for it.
  if ((value >> 32U & 0xfU) == 0) return std::nullopt;
  asm volatile(".inst 0x04e0e3e0" : "=r"(value));  // cntd x0
  return Address{value};
}

// `mcontext_t` has the registers in DWARF's order.
static_assert(offsetof(mcontext_t, pc) == offsetof(mcontext_t, regs) + Registers::kProgramCounter * kWord);

[[nodiscard]] inline Registers registers_of(const ucontext_t& context) noexcept {
  Registers registers = Registers::of_frame(context.uc_mcontext.pc, context.uc_mcontext.sp, 0);
  for (unsigned i = 0; i < Registers::kStackPointer; ++i) registers.values[i] = context.uc_mcontext.regs[i];
  registers.known = Registers::kAll;
  return registers;
}

/// For the registers at a function's first instruction.
[[nodiscard]] inline Address return_address_at_entry(const Registers& registers) noexcept {
  return registers.values[Registers::kReturnAddress];
}

/// Where an interrupted register is in the signal frame that `sp` points to when a handler has returned.
[[nodiscard]] constexpr Address signal_frame_slot(Address sp, unsigned number) noexcept {
  return sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + kWord * number;
}

}  // namespace stacktap::unwind
