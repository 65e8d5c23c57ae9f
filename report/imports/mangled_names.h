// Names that another tool left mangled, or half so.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Demangles the C++ and Rust names of `profile`, as perf and pprof would: without parameters, unless two functions
/// would then read alike. What a tool put around a name stays: a module before it, `@plt`, an offset or `_[k]`.
void demangle_names(Profile& profile);

}  // namespace stacktap::report
