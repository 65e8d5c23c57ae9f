// The names that the module `threading` has for another process's threads.
#pragma once

#include <map>
#include <string>

#include "core/runtimes/python/build.h"
#include "record/remote/remote_process.h"

namespace stacktap {

/// By their ids in the process's own namespace, where its own id is `inner_pid`. Empty if it has not imported the
/// module.
[[nodiscard]] std::map<pid_t, std::string> python_thread_names(const runtimes::python::Build& build,
                                                               const RemoteProcess& process, pid_t inner_pid);

}  // namespace stacktap
