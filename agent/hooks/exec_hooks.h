// Follows the program into the programs that it starts, and gives each the mask and actions that the program set.
#pragma once

namespace stacktap::agent {

/// `execve`, for the hook on `syscall`.
int exec_directly(const char* path, char* const* arguments, char* const* environment);

}  // namespace stacktap::agent
