// Whether this process may sample from outside, and what that way cannot do.
#pragma once

#include <optional>
#include <string>

#include "core/options/plan.h"

namespace stacktap {

/// Whether a perf event may sample a thread while it is in the kernel.
[[nodiscard]] bool may_sample_kernel();

/// Each says why not, with the way out; nullopt if nothing is in the way.
[[nodiscard]] std::optional<std::string> obstacle_to_outside();
[[nodiscard]] std::optional<std::string> obstacle_to_kernel_frames();

/// Why some of the plan's events cannot be sampled from outside, and what to use; nullopt if all can.
[[nodiscard]] std::optional<std::string> events_that_need_agent(const Plan& plan);

/// Throws if the plan has `--outside` or `--kernel`, and they cannot work.
void check_outside(const Plan& plan);

}  // namespace stacktap
