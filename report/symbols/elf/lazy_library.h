// Libraries that few reports need, and whose loading would delay every start of the helper.
#pragma once

#include <dlfcn.h>

namespace stacktap::report {

/// Null if the library or the function is missing. The library stays loaded.
template <typename Function>
[[nodiscard]] Function* load_function(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  return handle == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(handle, name));
}

}  // namespace stacktap::report
