// Small profiles for tests, written as collapsed stacks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/report.h"

namespace stacktap::report::testing {

inline constexpr std::uint64_t kMillisecond = 1'000'000;

struct Stack {
  /// Root first, split at `|`. A frame is a marker's name, `function` (of /bin/app) or module`function; a function
  /// with `+0x` in it is not named. A module is in /lib unless it is a path, and ` at /path/file.c:12` may follow.
  std::string frames;
  std::uint64_t samples = 0;
  std::uint64_t milliseconds = 0;
  Index thread = 0;  ///< 0 and 1 are `main` and `worker` of process `app`; 2 is the thread of process `child`.
};

/// Two seconds of `app --serve`, event `cpu` every 4 ms, with a timeline entry for each sample.
[[nodiscard]] Profile make_profile(const std::vector<Stack>& stacks);

/// Has recursion, three threads, unequal weights, a truncated stack, an unnamed function, unsampled time and a loss.
[[nodiscard]] Profile typical_profile();

/// The parts that a recorder would have made, each with its own tables, had it cut the run at the rising times `cuts`.
/// What has no times goes to the last.
[[nodiscard]] std::vector<Profile> parts_of(const Profile& whole, std::vector<std::uint64_t> cuts);

/// A finished recording of `parts`.
[[nodiscard]] std::string recording_of(const std::vector<Profile>& parts);

[[nodiscard]] std::string report(const Profile& profile, const ReportOptions& options);
[[nodiscard]] std::vector<std::string> split(const std::string& text, char separator);

}  // namespace stacktap::report::testing
