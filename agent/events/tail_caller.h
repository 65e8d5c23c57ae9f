// Puts back the frame of a function that ends by jumping to a hook. An optimiser does that to most functions whose last
// act is to unlock, and those are the very functions that held the lock.
#pragma once

#include "agent/sample/kernel.h"
#include "agent/sample/session.h"

namespace stacktap::agent {

/// `stack` ends at `return_address`, which is the hook's. Returns it with a further leaf, unless the call there was to
/// the hook itself. `clue` is a return address in the function that is likely to have jumped, or 0.
/// Call it where `capture_stack` may be called.
[[nodiscard]] store::Id with_tail_caller(store::Id stack, Address return_address, Address clue,
                                         const Session& session) noexcept;

}  // namespace stacktap::agent
