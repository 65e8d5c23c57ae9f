// What ptrace shows of a stopped thread on aarch64.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <optional>

#include "record/system/procfs.h"

namespace stacktap {

/// By the time of a stop, the kernel has forgotten the thread's system call. It has wound back one that it will make
/// again, and the result of any other has replaced the first argument. `read_registers` works out what happened.
struct ThreadRegisters {
  enum class Place : std::uint8_t {
    elsewhere,
    before_call,  ///< It is about to make the call, or was wound back without having been seen asleep.
    wound_back,   ///< By the kernel, which will still end the call for a signal.
    repaired,     ///< Wound back by the helper.
    after_call,   ///< Or it was interrupted just then, or is back from a signal handler that ran then.
    in_call,      ///< A stop at the call's entry or exit.
  };

  user_regs_struct general{};
  pid_t tid = 0;
  Place place = Place::elsewhere;
  std::uint64_t first_argument = 0;
  bool was_seen_asleep = false;  ///< In this very call, just before the stop.
};

struct BeforeStop {
  explicit BeforeStop(pid_t tid) : call(proc::blocked_at(tid)) {}
  std::optional<proc::BlockedAt> call;
};

}  // namespace stacktap
