// Hides the samples of an imported profile that only wait.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Only macOS's `sample` needs this, since it samples threads whether they run or not. A note says how much went.
void hide_idle_leaves(Profile& profile, Index event);

}  // namespace stacktap::report
