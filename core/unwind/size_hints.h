// Lets the CPU run ahead in a walk.
#pragma once

#include <array>
#include <cstdint>

#include "core/unwind/rule.h"

namespace stacktap::unwind {

/// Each step of a walk waits for the rule of the step before, which is a miss in the CPU's cache. But most frames are
/// where they were at the thread's last sample. So this remembers the size of the frame at each place on the stack, and
/// the CPU goes on with that while the rule is fetched. For one thread.
class SizeHints {
 public:
  /// Returns `rule`, whatever the hint was.
  [[nodiscard, gnu::always_inline]] FrameRule through(FrameRule rule, Address sp) noexcept {
    Size& hint = sizes_[sp / kAlignment % sizes_.size()];
    const auto guess = static_cast<std::int32_t>(static_cast<std::uint32_t>(hint) * kAlignment);
    std::int32_t compared = guess;
    asm("" : "+r"(compared));  // Or the compiler would know that it can use the rule's offset for both.
    if (compared == rule.offset) [[likely]] {
      rule.offset = guess;
    } else {
      hint = static_cast<Size>(static_cast<std::uint32_t>(rule.offset) / kAlignment);
    }
    return rule;
  }

 private:
  enum class Size : std::uint8_t {};  ///< Unlike a plain byte, it cannot alias the walk's other state.
  static constexpr std::uint32_t kAlignment = 16;

  std::array<Size, 1024> sizes_{};
};

}  // namespace stacktap::unwind
