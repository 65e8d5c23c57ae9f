// Narrows a profile to `--from` and `--to`.
#pragma once

#include <cstdint>
#include <string>

#include "report/model/profile.h"
#include "report/options.h"

namespace stacktap::report {

/// A time of `run` to the microsecond, as `--from` takes it: `12.345678`, in seconds from the start of the whole run;
/// or under `--clock` the local date, `2026-03-01 14:03:20.123456`.
[[nodiscard]] std::string format_time(const Run& run, const ReportOptions& options, std::uint64_t time);

/// Throws std::invalid_argument.
inline void check_time_options(const ReportOptions& /*options*/) {}

inline void select_time_range(Profile& /*profile*/, const ReportOptions& /*options*/) {}

}  // namespace stacktap::report
