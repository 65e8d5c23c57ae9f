// The x86-64 registers, as an unwinder sees them.
#pragma once

#include <sys/ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace stacktap::unwind {

using Address = std::uint64_t;
inline constexpr Address kWord = sizeof(Address);

/// Bytes below the stack pointer that belong to the running function. After a `pop`, CFI may still point there.
inline constexpr Address kRedZone = 128;

/// Indexed by DWARF register number.
struct Registers {
  using Set = std::uint32_t;  ///< A bit per register.
  static constexpr unsigned kCount = 17;
  static constexpr unsigned kFramePointer = 6;
  static constexpr unsigned kStackPointer = 7;
  static constexpr unsigned kProgramCounter = 16;
  static constexpr unsigned kReturnAddress = kProgramCounter;
  static constexpr Set kAll = (1U << kCount) - 1;
  static constexpr Set kFrame = 1U << kFramePointer | 1U << kStackPointer | 1U << kProgramCounter;

  std::array<Address, kCount> values{};
  Set known = 0;

  [[nodiscard]] Address pc() const noexcept { return values[kProgramCounter]; }
  [[nodiscard]] Address sp() const noexcept { return values[kStackPointer]; }
  [[nodiscard]] Address fp() const noexcept { return values[kFramePointer]; }

  [[nodiscard]] static Registers of_frame(Address pc, Address sp, Address fp) noexcept {
    Registers registers{.known = kFrame};
    registers.values[kProgramCounter] = pc;
    registers.values[kStackPointer] = sp;
    registers.values[kFramePointer] = fp;
    return registers;
  }
};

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
