// libunwind 1.6 gives up at DW_CFA_AARCH64_negate_ra_state, which says that a return address is signed from there on.
// The walk strips every return address, so it shows libunwind each such instruction as a DW_CFA_nop.
#pragma once

#include <string_view>

#include "core/unwind/memory_reader.h"

namespace stacktap::unwind {

inline constexpr bool kNeedsSigningNotesHidden = kHasLinkRegister;

/// Async-signal-safe. It is quick for words that are read in order.
class SigningNotes {
 public:
  /// `program` is the instructions of an FDE.
  explicit SigningNotes(CodeRange program = {}) noexcept : program_(program), next_(program.start) {}

  /// `word` is what `memory` has at `address`.
  [[nodiscard]] Address hide(Memory& memory, Address address, Address word) {
    if (address + kWord <= program_.start || address >= program_.end) return word;
    if (address < asked_) next_ = program_.start;
    asked_ = address;
    MemoryReader bytes(memory);
    while (next_ < address) next_ = after(bytes, next_);
    for (Address at = next_; at < address + kWord && at < program_.end; at = after(bytes, at)) {
      if (bytes.byte_at(at) == kNegateState) word &= ~(Address{0xff} << (at - address) * 8);
    }
    return word;
  }

 private:
  static constexpr std::uint8_t kNegateState = 0x2d;

  /// Always further on, and at most the program's end.
  [[nodiscard]] Address after(MemoryReader& bytes, Address at) const {
    // The operands of the instructions up to DW_CFA_val_expression: a size in bytes, a number in LEB128 for `n`, two
    // for `N`, a block for `b`, and a number and a block for `B`.
    constexpr std::string_view kOperands = "04124NnnnN00NnnbBNNnNNB";
    const std::uint8_t code = bytes.byte_at(at++);
    char operands = code < kOperands.size() ? kOperands[code] : '0';
    if (code >> 6U == 2 || code == 0x2e) operands = 'n';  // DW_CFA_offset, DW_CFA_GNU_args_size
    const auto take_number = [&] {
      Address number = 0;
      for (unsigned shift = 0; at < program_.end; shift += 7) {
        const std::uint8_t byte = bytes.byte_at(at++);
        if (shift < 32) number |= Address{byte & 0x7fU} << shift;
        if (byte < 0x80) break;
      }
      return number;
    };
    if (operands == 'N' || operands == 'B') take_number();
    if (operands == 'N' || operands == 'n') take_number();
    if (operands == 'B' || operands == 'b') {
      const Address size = take_number();
      at += size;
    }
    if (operands <= '9') at += static_cast<Address>(operands - '0');
    return at < program_.end ? at : program_.end;
  }

  CodeRange program_;
  Address next_;  ///< The first instruction that starts in the word last asked for, or after it.
  Address asked_ = 0;
};

}  // namespace stacktap::unwind
