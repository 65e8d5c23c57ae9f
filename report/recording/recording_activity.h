// A Run's activity, and what its timeline covers, as one field of a recording.
#pragma once

#include <string>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

/// Empty if the run has none.
[[nodiscard]] std::string encode_activity(const Run& run);

/// `run` already has its duration. Throws std::runtime_error or a protozero::exception on bad input.
void decode_activity(std::string_view bytes, Run& run);

}  // namespace stacktap::report
