// Finds the critical sections of rseq(2) without the kernel's help.
#pragma once

#include "record/remote/remote_process.h"

namespace stacktap {

/// Whether the module that holds `pc` has the descriptor of a section around it. True where that cannot be told.
[[nodiscard]] bool may_be_in_restartable_sequence(RemoteProcess& process, Address pc);

}  // namespace stacktap
