// Writes files where other users may be waiting. All throw std::runtime_error, with the file's name and the cause.
//
// Another user's symbolic link is followed only if it leads to a directory of that same user.
#pragma once

#include <string>
#include <string_view>

#include "record/system/fd.h"

namespace stacktap {

/// Opens `file` if it is a device, a pipe or a name like /dev/stdout. Otherwise it only checks that `replace_file`
/// would work, and returns nothing.
[[nodiscard]] Fd open_if_stream(const std::string& file);

/// Whole or not at all, unless the file can be written but not replaced; then it is written in place. It keeps the
/// permissions of an old file of this user's, and nothing of another's. Returns the file, if it can be read too.
Fd replace_file(const std::string& file, std::string_view bytes);

/// Whole or not at all. Returns the file, to read and write; or nothing if the name is taken.
[[nodiscard]] Fd create_file(const std::string& file, std::string_view bytes);

void remove_file(const std::string& file);

}  // namespace stacktap
