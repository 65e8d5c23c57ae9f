// What ptrace shows of a stopped thread on x86-64.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

namespace stacktap {

using ThreadRegisters = user_regs_struct;

/// What only a look before the stop can tell: nothing.
struct BeforeStop {
  explicit BeforeStop(pid_t /*tid*/) {}
};

}  // namespace stacktap
