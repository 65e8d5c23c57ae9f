// Since 2.41, glibc makes every call that can be cancelled from one instruction, which so does not tell the call.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Where a sample's system call is unknown, takes it from the C library's function that made it.
void name_cancellable_calls(Profile& profile);

}  // namespace stacktap::report
