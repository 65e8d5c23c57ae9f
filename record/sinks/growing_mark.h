// Lets a report that is asked for just after a program's end wait for the rest of its recording.
#pragma once

#include <string>

#include "record/system/fd.h"

namespace stacktap {

/// Says that the recording in `file` goes on while `pid` lives, or for 0 that it does not. The mark goes with the
/// file's descriptor, and so with a recorder that is killed.
void mark_as_growing(const Fd& file, pid_t pid);

/// Waits some seconds at most, if the file is marked for a process that has ended.
void await_last_part(const std::string& path);

}  // namespace stacktap
