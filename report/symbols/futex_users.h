// Tells what a futex belongs to by the functions that wait on it, where its memory did not.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Corrects the labels of waits on futexes, once the frames have names. Of the `lock` event, it drops those that turn
/// out not to be for a lock.
void name_futex_waits(Profile& profile);

}  // namespace stacktap::report
