// This process's part in a profile, from joining it to leaving it.
#pragma once

#include <optional>

#include "agent/process/session_use.h"
#include "core/protocol/protocol.h"

namespace stacktap::agent {

/// Takes over the mapping of `store`, and samples every known thread from now on. `cpu_at_start` is the reading of
/// the process's CPU clock from which the profile counts. Hold `lifecycle_lock`, with every signal blocked.
void begin_profile(const store::Store& store, std::uint64_t cpu_at_start) noexcept;

/// Under `--span`, waits up to two seconds for the recorder, so that a new program's first calls are timed too.
void wait_for_breakpoints() noexcept;

/// Fixes the end of this process's part at the first call, and has each thread take a last sample up to there. Adds
/// those that have yet to. Hold `lifecycle_lock`, with every signal blocked, for both.
void wind_down_profile(protocol::ThreadList& not_done) noexcept;
/// Whether the recorder may still wait for those samples.
[[nodiscard]] bool is_winding_down() noexcept;

/// Stops every thread's timer, and unmaps the store. Hold `lifecycle_lock`, with every signal blocked.
void end_profile() noexcept;

/// Tells the recorder to wait for the child of a `fork` that is about to be made, and that this has failed.
/// Async-signal-safe.
void expect_forked_child() noexcept;
void forget_forked_child() noexcept;

/// In the child of a `fork`: goes on in the same store as a new process.
void continue_profile_in_child() noexcept;

/// At the process's exit. Under `STACKTAP=`, it waits for the report's file. Async-signal-safe.
void finish_profile(std::optional<int> exit_code = std::nullopt) noexcept;

}  // namespace stacktap::agent
