// The rules, most in the file of its name. A rule gives its evidence and the next step in printable text, or nothing.
#pragma once

#include <string>

#include "report/analysis/findings/evidence.h"

namespace stacktap::report::rules {

std::string hardly_ran(const Evidence& evidence);
std::string throttled(const Evidence& evidence);
std::string exceptions(const Evidence& evidence);
std::string garbage_collection(const Evidence& evidence);  ///< These two are in jvm.cpp.
std::string compilation(const Evidence& evidence);
std::string spinning(const Evidence& evidence);
std::string allocator(const Evidence& evidence);
std::string copying(const Evidence& evidence);
std::string kernel(const Evidence& evidence);
std::string one_thread(const Evidence& evidence);
std::string cpu_wait(const Evidence& evidence);
std::string lock_holder(const Evidence& evidence);

// In growing_memory.cpp.
std::string leak(const Evidence& evidence);
std::string unconfirmed_growth(const Evidence& evidence);
std::string unseen_growth(const Evidence& evidence);

/// It explains time off the CPU, so the rules about that stay silent.
[[nodiscard]] bool was_throttled(const Evidence& evidence);

}  // namespace stacktap::report::rules
