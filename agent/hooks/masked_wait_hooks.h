// Waits that set a mask for their length. The kernel puts the usual mask back after the first handler, so a sample that
// goes first would shut out the signal that ended the wait.
#pragma once

#include <csignal>

namespace stacktap::agent {

/// Call it with the result of such a wait, which it returns. `mask` may be null.
long let_waking_signal_in(const sigset_t* mask, long result);

}  // namespace stacktap::agent
