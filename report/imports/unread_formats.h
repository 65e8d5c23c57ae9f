// Files that people may well try, and that no reader takes.
#pragma once

#include <string_view>

namespace stacktap::report {

/// Throws std::runtime_error, naming the format and the way to convert it, unless a file that begins with `start` may
/// be text for one of the readers.
void refuse_unread_formats(std::string_view start);

}  // namespace stacktap::report
