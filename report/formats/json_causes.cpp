#include "report/formats/json_causes.h"

#include <cmath>

#include "report/analysis/heap/growth.h"
#include "report/analysis/own/lock_holders.h"
#include "report/model/labels.h"

namespace stacktap::report {
namespace {

using nlohmann::ordered_json;

ordered_json function_at_line(const Profile& profile, const FunctionNames& names, Index function, SourceLine line) {
  ordered_json row = {{"name", names.shown(function)},
                      {"module", module_name(profile, profile.functions[function].module)}};
  if (line.file != kNone) {
    row["file"] = profile.files[line.file];
    row["line"] = line.number;
  }
  return row;
}

ordered_json whole_bytes(const Levels& levels) {
  ordered_json list = ordered_json::array();
  for (const double level : levels) list.push_back(static_cast<std::uint64_t>(level));
  return list;
}

}  // namespace

void add_lock_holders(const Request& request, const TreeOptions& options, ordered_json& report) {
  const Run& run = request.profile.run;
  if (run.events[request.event].name != "lock" || std::ranges::count(run.events, kLockHolders, &Event::name) == 0)
    return;
  const FunctionNames names(request.profile, options);
  report["holders"] = ordered_json::array();
  for (const LockHolder& holder : find_lock_holders(request.profile, request.event, names).holders) {
    ordered_json row = function_at_line(request.profile, names, holder.function, holder.line);
    row["total"] = holder.waiting;
    for (const auto& [lock, weight] : heaviest_first(holder.by_lock))
      row["locks"].push_back({{"name", lock}, {"total", weight}});
    row["callers"] = ordered_json::array();
    for (const auto& [caller, weight] : heaviest_first(holder.by_caller))
      row["callers"].push_back({{"name", names.shown(caller)}, {"total", weight}});
    report["holders"].push_back(std::move(row));
  }
}

void add_growth(const Request& request, const TreeOptions& options, ordered_json& report) {
  if (!has_growth(request.profile.run, request.event)) return;
  const FunctionNames names(request.profile, options);
  const HeapGrowth heap = find_growth(request.profile, names);
  report["growth"] = ordered_json::array();
  for (const Growth& growth : heap.by_function) {
    ordered_json row = function_at_line(request.profile, names, growth.function, growth.line);
    row.update({{"bytes_per_second", std::round(growth.bytes_per_second * 1000) / 1000},
                {"trend", key_of(growth.trend)},
                {"live", growth.bytes},
                {"samples", growth.samples},
                {"median_age", growth.median_age},
                {"oldest_age", growth.oldest_age}});
    if (growth.caller != kNone) row["caller"] = names.shown(growth.caller);
    report["growth"].push_back(std::move(row));
  }
  report["memory"] = {{"live", whole_bytes(heap.live)}};
  if (heap.resident) report["memory"]["resident"] = whole_bytes(*heap.resident);
  if (heap.resident && request.filters.empty())
    report["memory"]["unseen_bytes_per_second"] = std::round(heap.unseen_per_second);
}

}  // namespace stacktap::report
