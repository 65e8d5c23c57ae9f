// The `.stacktap` recording.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include "report/model/profile.h"

namespace stacktap::report {

[[nodiscard]] std::string encode_recording(const Profile& profile);

/// `message` is unpacked; the memory that it may ask for follows `file_size`. Throws std::runtime_error or a
/// protozero::exception on bad input.
[[nodiscard]] Profile read_recording(std::string_view message, std::size_t file_size);

}  // namespace stacktap::report
