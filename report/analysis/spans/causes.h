// What the slow calls of a span did that the usual ones did not.
#pragma once

#include <string>
#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

struct SlowCause {
  std::string state;        ///< `running`, `runnable`, `sleeping` or `disk`; empty if not even that is known.
  std::string function;     ///< The own function that it is charged to; empty if there is none. Any bytes.
  std::string text;         ///< All of it in a few words. Any bytes.
  std::uint64_t calls = 0;  ///< The slow calls in which it mattered.
  std::uint64_t extra = 0;  ///< What it took in those, beyond what it takes in a usual call.
};

/// Heaviest first. Slow calls took longer than `threshold`. The profile's own code must be marked.
[[nodiscard]] std::vector<SlowCause> find_slow_causes(const Profile& profile, const Span& span, std::uint64_t median,
                                                      std::uint64_t threshold);

}  // namespace stacktap::report
