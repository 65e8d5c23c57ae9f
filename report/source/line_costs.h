// An event's cost by function, by line within a function, and by instruction.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "report/analysis/function_names.h"
#include "report/model/cost.h"
#include "report/model/profile.h"

namespace stacktap::report {

struct SelfAndTotal {
  Cost self;
  Cost total;  ///< What a stack holds several times counts once.
};

/// A function stands here as `FunctionNames::first_of` gives it.
struct LineCosts {
  std::map<std::pair<Index, SourceLine>, SelfAndTotal> lines;  ///< By function and line.
  std::vector<SelfAndTotal> functions;
  std::vector<SelfAndTotal> locations;
  Cost whole;
};

[[nodiscard]] LineCosts cost_by_line(const Profile& profile, Index event, const FunctionNames& names);

}  // namespace stacktap::report
