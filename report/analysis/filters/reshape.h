// Takes frames out of stacks. Their cost goes to their callers, so every total stays.
#pragma once

#include <string>

#include "report/model/profile.h"

namespace stacktap::report {

inline constexpr const char* kNoOwnCode = "[no own code]";

/// `--hide`. A stack with no other frame becomes `[hidden]`.
void hide_frames(Profile& profile, const std::string& expression);

/// The frames of stacktap's own library, such as a hook's.
void hide_agent_frames(Profile& profile);

/// `--runtime-frames hide`. A stack with no interpreted frame keeps them, since they are all that it has to show.
void hide_runtime_frames(Profile& profile);

/// `--mine`. A stack with code, but none that is marked as own, becomes `[no own code]`.
void end_stacks_at_own_code(Profile& profile);

}  // namespace stacktap::report
