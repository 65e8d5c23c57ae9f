// Runs a piece of work in a process of its own.
#pragma once

#include <functional>
#include <string>

namespace stacktap {

/// Returns what `work` returns, and throws its message if it throws. The process has its own session and ignores the
/// terminal, so the work goes on to its end even if the helper is stopped or killed.
std::string in_own_process(const std::function<std::string()>& work);

/// Another of stacktap's files, found from the helper's own. Throws if it is not there.
[[nodiscard]] std::string installed_file(const std::string& path);
[[nodiscard]] inline std::string agent_library() { return installed_file("lib/libstacktap.so"); }

}  // namespace stacktap
