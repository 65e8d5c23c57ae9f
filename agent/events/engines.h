// Switches on, in the target, what the plan's events need beyond the threads' timers.
#pragma once

#include "agent/sample/session.h"

namespace stacktap::agent {

// Hold `lifecycle_lock` for these two.
void start_engines(const Session& session) noexcept;
void stop_engines() noexcept;

/// After `start_engines`, if the program has not run yet.
void note_program_is_new() noexcept;

void continue_engines_in_child(const Session& session) noexcept;

}  // namespace stacktap::agent
