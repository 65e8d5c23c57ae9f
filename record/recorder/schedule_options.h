#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stacktap {

/// `-d`, `--delay`, `--loop`, `--keep` and `--trigger`. Times are in nanoseconds, and 0 is for an option not given.
struct ScheduleOptions {
  std::optional<std::uint64_t> duration;
  std::uint64_t delay = 0;
  std::uint64_t loop = 0;
  std::size_t keep = 0;
  std::string trigger;
  bool is_in_background = false;  ///< Nobody can wait for the recorder to exit.
};

}  // namespace stacktap
