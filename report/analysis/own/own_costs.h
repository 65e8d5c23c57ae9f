// An event's weight by innermost own function: each carries the library time that it causes.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/function_names.h"
#include "report/model/cost.h"
#include "report/model/profile.h"

namespace stacktap::report {

/// Whether an own function without a name, as in a stripped program, is charged to the nearest one above it with one.
enum class Unnamed : std::uint8_t { apart, with_caller };

/// A stack's innermost own frame.
struct OwnCall {
  Index function = kNone;  ///< kNone if the stack has no own frame.
  SourceLine line;
  Index callee = kNone;  ///< The library function that it calls; without an own frame, the first that is not start-up.
  bool has_final_callee = false;  ///< Until then, `callee` only leads to a better one.

  /// Takes in the next frame towards the leaf.
  void enter(const Profile& profile, const Location& location, std::size_t frame, Unnamed unnamed);
};

/// By node of the profile's stacks. The profile's own code must be marked.
[[nodiscard]] std::vector<OwnCall> own_calls(const Profile& profile, Unnamed unnamed);

struct OwnCost {
  Index function = kNone;  ///< As `FunctionNames::first_of` gives it; kNone stands for the stacks with no own frame.
  Cost cost;
  SourceLine hottest_line;
  /// The one or two library functions that most of the cost is in, by brief name; none if most is in its own code.
  std::vector<std::string> mostly_in;
};

/// Heaviest first. Stacks of markers alone are in no entry.
[[nodiscard]] std::vector<OwnCost> own_costs(const Profile& profile, Index event, const FunctionNames& names,
                                             Unnamed unnamed);

}  // namespace stacktap::report
