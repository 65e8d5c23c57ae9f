// Registers as an unwinder sees them, on any architecture.
#pragma once

#include <array>
#include <cstdint>

namespace stacktap::unwind {

using Address = std::uint64_t;
inline constexpr Address kWord = sizeof(Address);

/// DWARF's numbers. The program counter is the last register.
struct RegisterNumbers {
  unsigned frame_pointer;
  unsigned stack_pointer;
  unsigned return_address;
  unsigned program_counter;
};

/// Indexed by DWARF register number.
template <class Bits, RegisterNumbers kNumbers>
struct RegisterFile {
  using Set = Bits;  ///< A bit per register.
  static constexpr unsigned kFramePointer = kNumbers.frame_pointer;
  static constexpr unsigned kStackPointer = kNumbers.stack_pointer;
  static constexpr unsigned kReturnAddress = kNumbers.return_address;
  static constexpr unsigned kProgramCounter = kNumbers.program_counter;
  static constexpr unsigned kCount = kProgramCounter + 1;
  static constexpr Set kAll = (Set{1} << kCount) - 1;
  static constexpr Set kFrame = Set{1} << kFramePointer | Set{1} << kStackPointer | Set{1} << kProgramCounter;

  std::array<Address, kCount> values{};
  Set known = 0;

  [[nodiscard]] Address pc() const noexcept { return values[kProgramCounter]; }
  [[nodiscard]] Address sp() const noexcept { return values[kStackPointer]; }
  [[nodiscard]] Address fp() const noexcept { return values[kFramePointer]; }

  [[nodiscard]] static RegisterFile of_frame(Address pc, Address sp, Address fp) noexcept {
    RegisterFile registers{.known = kFrame};
    registers.values[kProgramCounter] = pc;
    registers.values[kStackPointer] = sp;
    registers.values[kFramePointer] = fp;
    return registers;
  }
};

}  // namespace stacktap::unwind
