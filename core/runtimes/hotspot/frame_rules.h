// Rules for the instructions at which a frame is not as its blob describes it: prologues, epilogues, barriers and
// stubs. They come from following the code forward, and may be wrong, so the walker checks where each one leads.
#pragma once

#include "core/runtimes/hotspot/scopes.h"

namespace stacktap::runtimes::hotspot {

inline constexpr unwind::FrameRule kNoFrame{.offset = unwind::kWord, .kind = unwind::RuleKind::sp_offset};

/// Of a whole frame. It is of the kind `complex`, which stands for no rule, if the blob gives no size.
[[nodiscard]] constexpr unwind::FrameRule rule_by_size(const Blob& blob) noexcept {
  if (blob.frame_bytes == 0) return {};
  return {.offset = blob.frame_bytes, .fp_slot = -16, .kind = unwind::RuleKind::sp_offset};
}

[[nodiscard]] unwind::FrameRule rule_in_method(JvmReader& jvm, const Blob& blob, Scopes& scopes, Address pc);

/// Of the kind `complex` if no return is in reach.
[[nodiscard]] unwind::FrameRule rule_in_stub(JvmReader& jvm, unwind::CodeRange stub, Address pc);

/// Where the interpreter has the caller's pc and stack pointer, once it has given up a frame.
struct WayBack {
  std::uint8_t pc_register;  ///< `kNoRegister` while it is still on the stack.
  std::uint8_t sp_register;
};

/// nullopt unless `pc` lies between the interpreter's `leave` and its jump to the caller.
[[nodiscard]] std::optional<WayBack> way_back_at(JvmReader& jvm, Address pc);

}  // namespace stacktap::runtimes::hotspot
