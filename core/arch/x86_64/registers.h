// The x86-64 registers, as an unwinder sees them.
#pragma once

#include <sys/ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/arch/common/register_file.h"

namespace stacktap::unwind {

/// Bytes below the stack pointer that belong to the running function. After a `pop`, CFI may still point there.
inline constexpr Address kRedZone = 128;

inline constexpr RegisterNumbers kRegisterNumbers{
    .frame_pointer = 6, .stack_pointer = 7, .return_address = 16, .program_counter = 16};
using Registers = RegisterFile<std::uint32_t, kRegisterNumbers>;

/// A call pushes its return address, unsigned.
inline constexpr bool kHasLinkRegister = false;
[[nodiscard, gnu::always_inline]] constexpr Address without_signature(Address address) noexcept { return address; }

/// The value of a DWARF register that no frame changes.
[[nodiscard]] constexpr std::optional<Address> constant_register(unsigned /*number*/) noexcept { return std::nullopt; }

/// Where each DWARF register is in `mcontext_t::gregs`.
inline constexpr std::array<int, Registers::kCount> kContextSlots{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                                  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                                  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

[[nodiscard]] inline Registers registers_of(const ucontext_t& context) noexcept {
  Registers registers{.known = Registers::kAll};
  for (unsigned i = 0; i < Registers::kCount; ++i) {
    registers.values[i] = static_cast<Address>(context.uc_mcontext.gregs[kContextSlots[i]]);
  }
  return registers;
}

/// For the calling process's own registers, at a function's first instruction.
[[nodiscard]] inline Address return_address_at_entry(const Registers& registers) noexcept {
  return *reinterpret_cast<const Address*>(registers.sp());
}

/// Where an interrupted register is in the signal frame that `sp` points to when a handler has returned.
[[nodiscard]] constexpr Address signal_frame_slot(Address sp, unsigned number) noexcept {
  return sp + offsetof(ucontext_t, uc_mcontext.gregs) + kWord * static_cast<Address>(kContextSlots[number]);
}

}  // namespace stacktap::unwind
