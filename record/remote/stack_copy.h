// The top of a thread's stack, as it was at the moment of a sample.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "core/unwind/cfi.h"

namespace stacktap {

class StackCopy final : public unwind::Memory {
 public:
  /// `bytes` begin at the stack pointer of `registers`.
  StackCopy(const unwind::Registers& registers, std::span<const std::byte> bytes)
      : sp_(registers.sp()), fp_(registers.fp()), bytes_(bytes) {}
  virtual ~StackCopy() = default;

  bool read(unwind::Address address, unwind::Address& value) override {
    // In an epilogue, CFI still points to slots that were popped. Of those, a walk needs the frame pointer.
    if (address < sp_) return value = fp_, sp_ - address <= unwind::kRedZone;
    if (address - sp_ < bytes_.size() && bytes_.size() - (address - sp_) >= sizeof value) {
      std::memcpy(&value, &bytes_[address - sp_], sizeof value);
      return true;
    }
    if (address - sp_ < kLargestStack) missed_ = std::max(missed_, address - sp_ + sizeof value);
    return false;
  }

  /// The part of this stack beyond the copy, as far as the walk wanted it. Empty if the copy was long enough.
  [[nodiscard]] unwind::CodeRange missing() const {
    return missed_ != 0 ? unwind::CodeRange{sp_ + bytes_.size(), sp_ + missed_} : unwind::CodeRange{};
  }
  [[nodiscard]] bool was_too_short() const { return missed_ != 0; }

 private:
  static constexpr unwind::Address kLargestStack = 8U << 20U;

  unwind::Address sp_;
  unwind::Address fp_;
  std::span<const std::byte> bytes_;
  unwind::Address missed_ = 0;
};

}  // namespace stacktap
