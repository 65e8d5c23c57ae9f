// The next own function towards the root, for a function that many share.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// The nearest own function outside of `function` in `stack`; kNone if there is none.
[[nodiscard]] inline Index own_caller(const Profile& profile, Index stack, Index function) {
  bool is_outside = false;
  for (Index node = stack; node != kNone; node = profile.run.stacks[node].parent) {
    for (const Index frame : profile.locations[profile.run.stacks[node].location].functions) {
      const bool is_same = profile.functions[frame].name == profile.functions[function].name;
      if (is_outside && !is_same && profile.functions[frame].own) return frame;
      is_outside = is_outside || is_same;
    }
  }
  return kNone;
}

}  // namespace stacktap::report
