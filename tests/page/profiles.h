// The profiles that the page is tested with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "report/model/profile.h"

namespace stacktap::report::testing {

/// `typical_profile`, with the event `wall` as well: 1.5 s `running` in `main`, and 0.5 s `sleeping` in `main;parse`,
/// with the label `route=/login`.
[[nodiscard]] Profile two_events_profile();

/// `main` calls `hash` at line 3 of `path` (750 ms, at line 8, inlined), and runs line 4 itself (250 ms). The program
/// is older than any file.
[[nodiscard]] Profile lines_profile(const std::string& path);

/// The same, with a trace in which line 8 runs four times.
[[nodiscard]] Profile traced_profile(const std::string& path);

/// Has markup, a control byte and invalid UTF-8 in each kind of name.
[[nodiscard]] Profile odd_names_profile();

/// Two seconds of every event, with seeded samples and waits of all lengths. It has threads in two processes, labels,
/// source lines, inlined calls, templates, libraries, and two static functions of one name.
[[nodiscard]] Profile mixed_profile();

/// So many distinct stacks, 10 to 40 frames deep, of 5,000 functions. `samples` are spread over them and over 8
/// threads, one every millisecond.
[[nodiscard]] Profile large_profile(std::size_t stacks, std::size_t samples);

}  // namespace stacktap::report::testing
