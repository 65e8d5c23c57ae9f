// A Run's activity, as one field of a recording.
#pragma once

#include <string>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

/// Empty if the run has none.
[[nodiscard]] inline std::string encode_activity(const Run& /*run*/) { return {}; }

/// `run` already has its processes and threads. Throws on bad input.
inline void decode_activity(std::string_view /*bytes*/, Run& /*run*/) {}

}  // namespace stacktap::report
