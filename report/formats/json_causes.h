// The keys of `json` that say why: who held the locks, and what keeps growing.
#pragma once

#include <nlohmann/json.hpp>

#include "report/analysis/request.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

// Each adds nothing to the report of another event.
void add_lock_holders(const Request& request, const TreeOptions& options, nlohmann::ordered_json& report);
void add_growth(const Request& request, const TreeOptions& options, nlohmann::ordered_json& report);

}  // namespace stacktap::report
