// What the walker needs to know of an address in the code cache.
#pragma once

#include <array>
#include <cstdint>

#include "core/runtimes/hotspot/code_cache.h"
#include "core/store/intern_table.h"

namespace stacktap::runtimes::hotspot {

enum class SiteKind : std::uint8_t {
  unknown,
  compiled,
  wrapper,      ///< What calls a native method. It keeps a frame pointer.
  deoptimized,  ///< It stands in for a return address, which lies at the rule's offset from the stack pointer.
  interpreted,
  entering,   ///< The interpreter has not begun the method's frame yet.
  adapter,    ///< It moves the arguments between interpreted and compiled code.
  frameless,  ///< A table of jumps, or the interpreter after it has left a frame.
  stub,
  deoptimizer,  ///< It replaces frames, so its caller is real only while that is a compiled one.
  entry,        ///< Native code called Java through it.
};

struct Site {
  std::uint64_t key = 0;
  unwind::FrameRule rule;
  std::uint32_t block = 0;  ///< From the start of the code cache.
  std::uint32_t stamp = 0;  ///< Changes when the block is freed or holds other code.
  SiteKind kind = SiteKind::unknown;
  bool is_exact : 1 = false;  ///< The rule needs no check.
  bool can_be_returned_to : 1 = false;
  bool has_more : 1 = false;         ///< More methods are inlined here than `locations` holds.
  std::uint8_t pc_register : 4 = 0;  ///< Where there is no frame, these may hold the caller's.
  std::uint8_t sp_register : 4 = 0;
  std::uint8_t count = 0;  ///< 0 until it is named.
  std::array<store::Id, 7> locations{};
};

/// Gives its rule and kind, and leaves its key, stamp and names to the caller.
[[nodiscard]] Site examine_site(JvmReader& jvm, Address pc, bool interrupted);

/// Of a site that is no method's.
void read_stub_name(JvmReader& jvm, const Blob& blob, Address pc, CodeName& name);

}  // namespace stacktap::runtimes::hotspot
