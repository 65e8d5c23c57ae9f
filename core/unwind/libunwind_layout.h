// All that is known of libunwind's private data, for versions 1.6 to 1.8: the start of its address space, and of its
// cursor. The functions that read a cursor are not position-independent in Debian's archive, so they cannot go into
// the agent.
#pragma once

#include <libunwind.h>

#include <array>

#include "core/unwind/cfi.h"

static_assert(UNW_VERSION_MAJOR == 1 && UNW_VERSION_MINOR >= 6 && UNW_VERSION_MINOR <= 8,
              "check the layout below, and the names in libunwind_runtime.cpp, against this version's source");

namespace stacktap::unwind {

/// The start of `struct unw_addr_space`. With UNW_CACHE_NONE libunwind reads no further, and writes nothing, so this
/// needs neither `unw_create_addr_space` nor its malloc.
struct AddressSpace {
  unw_accessors_t accessors;
  /// The caching policy is the first of these in 1.6, and follows a function pointer in 1.8. Zero suits both,
  /// and the byte order that aarch64 has before them.
  std::array<unw_word_t, 3> settings{};
  static_assert(UNW_CACHE_NONE == 0);
};

/// Of the FDE that `info` was filled from, with its unwind information: the start of `struct dwarf_cie_info` has the
/// CIE's instructions, and then these.
[[nodiscard]] inline CodeRange instructions_of(const unw_proc_info_t& info) noexcept {
  const auto* words = static_cast<const unw_word_t*>(info.unwind_info);
  return words != nullptr ? CodeRange{words[2], words[3]} : CodeRange{};
}

/// The start of `struct dwarf_cursor`, which the CFI interpreter leaves its results in.
struct [[gnu::may_alias]] Cursor {
  struct Place {
    enum Kind : unw_word_t { memory = 0, in_register = 2, value = 4 };
    unw_word_t where;
    Kind kind;
  };

  void* argument;
  unw_addr_space_t space;
  unw_word_t cfa;
  unw_word_t pc;
  unw_word_t arguments_size;
  std::array<unw_word_t, UNW_TDEP_NUM_EH_REGS> exception_arguments;
  unsigned exception_mask;
  std::array<Place, Registers::kCount> places;

  /// After a step: whether the CFI says that there is no return address. A step's own result cannot tell, since 1.8
  /// gives the same for a return address that is 0.
  [[nodiscard]] bool is_past_root() const {
    return places[Registers::kReturnAddress].where == 0 && places[Registers::kReturnAddress].kind == Place::memory;
  }

  /// The value of a register in the frame that the cursor is at. Returns 0, or libunwind's negative error.
  int read(unsigned number, unw_word_t& value) const {
    if (number >= places.size()) {
      const auto constant = constant_register(number);
      return constant ? (value = *constant, 0) : -UNW_EBADREG;
    }
    const Place place = places[number];
    // The stack pointer is the CFA, unless the CFI says where it is, as that of longjmp does. 1.6 leaves that to us.
    const bool unmoved = place.kind == Place::in_register && place.where == number;
    if (number == Registers::kProgramCounter || (number == Registers::kStackPointer && unmoved)) {
      value = number == Registers::kProgramCounter ? pc : cfa;
      return 0;
    }
    unw_accessors_t& accessors = *unw_get_accessors(space);
    if (place.kind == Place::in_register) {
      return accessors.access_reg(space, static_cast<unw_regnum_t>(place.where), &value, 0, argument);
    }
    value = place.where;
    if (place.kind == Place::value) return 0;
    return place.where == 0 ? -UNW_EBADREG : accessors.access_mem(space, place.where, &value, 0, argument);
  }
};

}  // namespace stacktap::unwind
