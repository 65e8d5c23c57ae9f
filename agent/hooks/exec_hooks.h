// Follows the program into the programs that it starts, and gives each the mask and actions that the program set.
#pragma once

#include <optional>

namespace stacktap::agent {

/// For the hook on `syscall`: `execveat` with `flags`, and `execve` without.
long exec_directly(int directory, const char* path, char* const* arguments, char* const* environment,
                   std::optional<int> flags);

}  // namespace stacktap::agent
