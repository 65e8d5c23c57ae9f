// A Run's activity, and what its timeline covers, as one field of a recording.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

/// Empty if there is nothing to say. `usages` are written in place of the activity's own.
[[nodiscard]] std::string encode_activity(const Activity& activity, std::uint64_t timeline_start,
                                          std::span<const Usage* const> usages);
/// The same field with usages alone.
[[nodiscard]] std::string encode_usages(std::span<const Usage* const> usages);

/// All but the usages. `run` already has its duration. Throws std::runtime_error or a protozero::exception on bad
/// input.
void decode_activity(std::string_view bytes, Run& run);

struct UsageBounds {
  std::uint64_t duration = 0;
  bool is_recorded = false;
  std::size_t threads = 0;
  std::size_t processes = 0;
  Counts sums;  ///< Of all usages read so far, since views add them up unchecked.
};

/// Throws likewise.
[[nodiscard]] std::vector<Usage> decode_usages(std::string_view bytes, UsageBounds& bounds);

}  // namespace stacktap::report
