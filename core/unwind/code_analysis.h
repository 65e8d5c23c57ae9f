// Rules for compiled code that has no CFI, such as musl's, from its instructions alone. It needs no symbols.
#pragma once

#include "core/unwind/cfi.h"

namespace stacktap::unwind {

/// The rule at `pc`, which is an instruction about to run if `interrupted`, and else a return address; `no_cfi` if the
/// code does not tell. A rule can be wrong, so check that it leads to a return address.
/// `entry` is the module's entry point.
/// Its work is bounded whatever `code` holds, but is too much for a signal handler.
[[nodiscard]] FrameRule infer_rule(Memory& code, Address pc, bool interrupted, Address entry);

}  // namespace stacktap::unwind
