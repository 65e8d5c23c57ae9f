// `stacks -o json`.
#include <nlohmann/json.hpp>
#include <ostream>

#include "report/analysis/filters/filters.h"
#include "report/analysis/function_names.h"
#include "report/analysis/stuck/thread_waits.h"
#include "report/stacks/stack_frames.h"
#include "report/stacks/stacks.h"

namespace stacktap::report {
namespace {

using Json = nlohmann::ordered_json;

Json tids_of(const std::vector<ThreadWaits::Threads>& lists) {
  Json all = Json::array();
  for (const ThreadWaits::Threads& threads : lists) {
    Json& tids = all.emplace_back(Json::array());
    for (const WaitingThread* thread : threads) tids.push_back(thread->tid);
  }
  return all;
}

}  // namespace

void write_stacks_json(const Profile& profile, const TreeOptions& options, const FilterOptions& filter,
                       std::ostream& out) {
  const ThreadWaits waits(profile);
  const FunctionNames names(profile, options);
  const auto is_wanted = thread_matcher(filter);
  std::map<Index, std::pair<Json, Json>> by_stack;
  Json threads = Json::array();
  for (const auto& [tid, thread] : waits.all()) {
    if (!is_wanted(tid, thread.name)) continue;
    const auto [entry, is_new] = by_stack.try_emplace(thread.stack, Json::array(), Json::array());
    auto& [frames, lines] = entry->second;
    for (const StackFrame& frame : frames_of(profile, is_new ? thread.stack : kNone)) {
      frames.push_back(names.shown(frame.function));
      lines.push_back(frame.line.file == kNone
                          ? Json()
                          : Json(profile.files[frame.line.file] + ':' + std::to_string(frame.line.number)));
    }
    Json row = {{"tid", tid}, {"pid", thread.pid}, {"name", thread.name}, {"state", thread.state}};
    if (thread.holder != 0) row["waits_for"] = thread.holder;
    if (thread.kind != WaitKind::none) {
      row["wait"] = {{"kind", name_of(thread.kind)},
                     {"object", thread.object},
                     {"syscall", thread.call},
                     {"text", waits.describe_wait(thread)}};
    }
    row["frames"] = frames;
    row["lines"] = lines;
    threads.push_back(std::move(row));
  }
  const Json report = {{"deadlocks", tids_of(waits.cycles())},
                       {"dead_holders", tids_of(waits.abandoned())},
                       {"threads", std::move(threads)},
                       {"notes", profile.run.notes}};
  constexpr bool kAsciiOnly = true;  // So that no name can steer the terminal that shows the JSON.
  out << report.dump(2, ' ', kAsciiOnly, Json::error_handler_t::replace) << '\n';
}

}  // namespace stacktap::report
