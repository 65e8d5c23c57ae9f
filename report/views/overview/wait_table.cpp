// Where the threads of a process that hardly ran were waiting.
#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/own/own_costs.h"
#include "report/analysis/own/waits.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"
#include "report/views/overview/tables.h"

namespace stacktap::report::overview {
namespace {

/// `pthread_join <- main (app.c:12)`. Without own code, the innermost function that has a name.
std::string describe_wait(const Profile& profile, Index stack, const OwnCall& call, const FunctionNames& names,
                          std::size_t width) {
  const auto name = [&](Index function, std::size_t room) {
    return short_name(printable(names.shown(function)), room);
  };
  if (call.function == kNone) {
    const auto leaf = [&] { return profile.locations[profile.run.stacks[stack].location].functions.front(); };
    while (!profile.functions[leaf()].named && profile.run.stacks[stack].parent != kNone)
      stack = profile.run.stacks[stack].parent;
    return name(leaf(), width);
  }
  const Index own = call.named_caller != kNone ? call.named_caller : call.function;
  std::string text = name(own, width * 2 / 3);
  if (own == call.function && call.line.number != 0)
    text += fmt::format(" ({})", printable(brief_place(profile, call.line)));
  constexpr std::size_t kLeastCallee = 16;
  if (call.callee == kNone || text.size() + kLeastCallee > width) return clip_middle(text, width);
  return name(call.callee, width - text.size() - 4) + " <- " + text;
}

}  // namespace

Lines wait_table(const Material& material, std::size_t rows) {
  constexpr std::size_t kOtherColumns = 17;
  const Profile& profile = material.request.profile;
  std::vector<WaitPlace> places = wait_places(profile, material.request.event);
  const std::size_t count = places.size();
  std::uint64_t all = 0;
  for (const WaitPlace& place : places) all += place.weight;
  places.resize(std::min(count, rows));
  if (places.empty()) return {};

  Lines shares{"seen"};
  Lines threads{"threads"};
  Lines states{"in"};
  for (const WaitPlace& place : places) {
    shares.push_back(format_share(share(place.weight, all)));
    threads.push_back(format_count(place.threads));
    constexpr std::string_view kUsual = "sleeping in ";
    const std::string_view state =
        std::string_view(place.state).substr(place.state.starts_with(kUsual) ? kUsual.size() : 0);
    states.push_back(clip_end(printable(state), material.width / 4));
  }
  const std::vector<OwnCall> calls = own_calls(profile);
  const FunctionNames names(profile, material.options);
  const std::size_t width = material.width - kOtherColumns - widest(states) - 2;
  Lines paths{"where"};
  for (const WaitPlace& place : places)
    paths.push_back(place.stack == kNone ? "" : describe_wait(profile, place.stack, calls[place.stack], names, width));

  Lines lines = align({shares, threads, states, paths}, 2);
  lines.insert(lines.begin(), count > places.size() ? fmt::format("Where it waits ({} of {})", places.size(), count)
                                                    : "Where it waits");
  return lines;
}

}  // namespace stacktap::report::overview
