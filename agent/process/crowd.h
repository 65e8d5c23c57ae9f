// The two ends of a profile in a process whose threads wait long for a CPU. There the service thread needs seconds to
// arm every timer, and most of a short profile's CPU time lies before a thread's first sample or after its last.
// Only the holder of `lifecycle_lock` calls these.
#pragma once

#include <span>

#include "agent/sample/session.h"

namespace stacktap::agent {

/// Notes the CPU clocks of `threads`, in place of any noted before. Returns the process's at the same moment.
std::uint64_t note_start_clocks(std::span<const pid_t> threads) noexcept;
void forget_start_clocks() noexcept;

/// Where the samples of a thread that is armed now take over: at its noted clock, unless it has run long since.
[[nodiscard]] std::uint64_t start_clock_of(pid_t tid, const Session& session) noexcept;

/// Ends each thread's part at its present CPU clock. Its next tick takes all that is left up to there, even if the
/// profile has been stopped by then. Returns the process's clock at the same moment.
std::uint64_t order_last_samples(const Session& session) noexcept;

}  // namespace stacktap::agent
