// Has a process sampled from outside: because the user asks for that, or because the agent cannot go there.
#pragma once

#include "attach/inject/preflight.h"
#include "core/protocol/program_file.h"
#include "record/recorder/recorder.h"

namespace stacktap {

/// The one that the recorder's plan calls for. Call it once.
[[nodiscard]] OutsideSource& outside_source_for(Recorder& recorder);

/// For `--outside`. Throws a Refusal.
void follow_from_outside(OutsideSource& outside, const Plan& plan, pid_t pid);

/// Whether sampling from outside is the answer to whatever keeps the agent out of `pid`. It is none for a process
/// that is stopped, is being debugged or is another user's.
[[nodiscard]] bool calls_for_outside(pid_t pid);

/// For a process that `obstacle` keeps the agent out of. Throws a Refusal, which gives both causes if both ways fail.
void stand_in_for_agent(OutsideSource& outside, pid_t pid, const Obstacle& obstacle);

/// Before a program is launched: throws if it would have no agent, and the plan would get nothing without.
void check_launch(const Plan& plan, const std::string& program, ProgramKind kind);
/// Once it runs, without the agent.
void follow_launched(OutsideSource& outside, Targets& targets, pid_t pid, ProgramKind kind);

}  // namespace stacktap
