// Where the threads of a process that hardly ran were waiting.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// One kind of wait under one line of own code.
struct WaitPlace {
  std::string state;     ///< `sleeping in read`. Any bytes.
  Index stack = kNone;   ///< The one in which it was seen most.
  Index thread = kNone;  ///< Likewise.
  std::size_t threads = 0;
  double share = 0;  ///< Of all the waiting of these threads.
};

/// From `event` if that is `wall`, and else from the run's waits. The longest come first, but waits for a thread, a
/// child or a signal come after the others, since they only follow from those.
[[nodiscard]] std::vector<WaitPlace> wait_places(const Profile& profile, Index event);

}  // namespace stacktap::report
