// Narrows a profile to the stacks, threads, labels and states that the options ask for.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "report/model/option_groups.h"
#include "report/model/profile.h"

namespace stacktap::report {

inline constexpr const char* kNeedsStates =
    "--state and --hide-idle need the states of threads, which only -e wall has";

/// Both throw std::invalid_argument.
void check_states(std::string_view states);
void check_filter_options(const FilterOptions& options);

/// Whether `--thread` picks a thread. Without that option, it picks all.
[[nodiscard]] std::function<bool(std::int32_t tid, const std::string& name)> thread_matcher(
    const FilterOptions& options);

/// The options among `--focus`, `--ignore`, `--thread` and `--label` that are given, as typed; empty if none is.
[[nodiscard]] std::string describe_filters(const FilterOptions& options);

/// States narrow only `event`, and the other filters every event. A note says how much of `event` was hidden.
void apply_filters(Profile& profile, Index event, const FilterOptions& options);

}  // namespace stacktap::report
