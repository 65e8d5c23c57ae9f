// What several text views say in the same words. All of it is printable.
#pragma once

#include <cstddef>
#include <string>

#include "report/analysis/health.h"
#include "report/analysis/request.h"

namespace stacktap::report {

/// The width that prose and the overview must fit.
[[nodiscard]] std::size_t page_width(const Request& request);

/// Why there is no table.
[[nodiscard]] std::string no_samples_message(const Request& request);

/// `1.00 s of cpu in 2.00 s (0.50 cores), 1 process, 2 threads`.
[[nodiscard]] std::string measured_line(const Request& request, const Health& health);

/// `Health: 250 samples at 250 Hz, ...`, or why there are no samples.
[[nodiscard]] std::string health_line(const Request& request, const Health& health);

/// `Every wait is for queue (mutex).`; empty unless the event has just one lock, which no stack would name.
[[nodiscard]] std::string only_lock_note(const Request& request);

/// `weight` in the unit of the event shown: `1.20 s`.
[[nodiscard]] std::string format_weight(const Request& request, std::uint64_t weight);

/// The sampling error of `part`'s share in percentage points; `-` if it was measured and not sampled.
[[nodiscard]] std::string format_error(const Health& health, const Cost& part);

/// `2 processes, 9 threads`; empty if the run has neither.
[[nodiscard]] std::string describe_tasks(const Run& run);

/// The recorded events that are not shown and how to see them; empty if there are none.
[[nodiscard]] std::string other_events_note(const Request& request);

}  // namespace stacktap::report
