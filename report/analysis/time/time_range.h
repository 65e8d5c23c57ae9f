// Times as a user types and reads them, and narrowing a profile to `--from` and `--to`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/model/option_groups.h"
#include "report/model/profile.h"

namespace stacktap::report {

/// A time of `run` to the microsecond, as `--from` takes it: `12.345678`, in seconds from the start of the whole run;
/// or under `--clock` the local date, `2026-03-01 14:03:20.123456`.
[[nodiscard]] std::string format_time(const Run& run, const TimeOptions& options, std::uint64_t time);

/// The same in one word, and without trailing zeros: `12.3s` or `2026-03-01T14:03:20.1`.
[[nodiscard]] std::string format_time_argument(const Run& run, const TimeOptions& options, std::uint64_t time);

/// Throws std::runtime_error, which says that `what` needs them, if the run has samples but not their times.
void require_timeline(const Run& run, std::string_view what);

/// By total: `is_wait`.
[[nodiscard]] std::vector<bool> totals_of_waits(const Run& run);

/// By total: the total whose share in a range scales its counts, which the timeline lacks; else kNone. A wait follows
/// itself, since one entry may stand for many samples, and a number of blocks follows their bytes.
[[nodiscard]] std::vector<Index> totals_scaled_by(const Run& run);

/// Sets each total to what the timeline has of it. What was not freed has no times, and stays whole.
void recount_totals(Run& run);

/// Throws std::invalid_argument.
void check_time_options(const TimeOptions& options);

/// What a report shows of a range.
enum class RangeUse : std::uint8_t { samples, activity, live_blocks };

/// Makes the range the whole run. Throws, giving the run's span, if the range is empty or the timeline lacks it.
void select_time_range(Profile& profile, const TimeOptions& options, RangeUse use);

}  // namespace stacktap::report
