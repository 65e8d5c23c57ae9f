// Runs a piece of work in a process of its own.
#pragma once

#include <functional>
#include <string>

namespace stacktap {

/// Returns what `work` returns, and throws its message if it throws. The process has its own session and ignores the
/// terminal, so the work goes on to its end even if the helper is stopped or killed.
std::string in_own_process(const std::function<std::string()>& work);

/// The agent's file, found from the helper's own. Throws if it is not there.
[[nodiscard]] std::string agent_library();

}  // namespace stacktap
