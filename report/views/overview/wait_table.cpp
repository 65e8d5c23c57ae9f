// Where the threads of a process that hardly ran were waiting.
#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/own/own_costs.h"
#include "report/analysis/own/waits.h"
#include "report/text/function_name.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"
#include "report/views/overview/tables.h"

namespace stacktap::report::overview {
namespace {

/// `pthread_join <- main app.c:12`, or as much of that as is known and fits.
std::string describe_wait(const Profile& profile, Index stack, const OwnCall& call, const FunctionNames& names,
                          std::size_t width) {
  constexpr std::size_t kLeastCallee = 20;
  const Index leaf = profile.locations[profile.run.stacks[stack].location].functions.front();
  const std::string callee = printable(plain_name(profile.functions[call.callee != kNone ? call.callee : leaf].name));
  if (call.function == kNone) return short_name(callee, width);
  std::string text = printable(names.shown(call.function));
  if (call.line.number != 0) text += ' ' + printable(brief_place(profile, call.line));
  if (call.callee == kNone || text.size() + 4 + std::min(callee.size(), kLeastCallee) > width)
    return short_name(text, width);
  return short_name(callee, width - text.size() - 4) + " <- " + text;
}

}  // namespace

Lines wait_table(const Material& material, std::size_t rows) {
  constexpr std::size_t kOtherColumns = 12;
  constexpr std::string_view kUsualState = "sleeping in ";
  const Profile& profile = material.request.profile;
  std::vector<WaitPlace> places = wait_places(profile, material.request.event);
  const std::size_t count = places.size();
  places.resize(std::min(count, rows));
  if (places.empty()) return {};

  Lines shares{"share"};
  Lines threads{"of thread"};
  Lines states{"in"};
  for (const WaitPlace& place : places) {
    shares.push_back(format_share(place.share));
    const std::string name = place.thread == kNone ? "" : printable(profile.run.threads[place.thread].name);
    threads.push_back(
        clip_middle(place.threads > 1 ? fmt::format("{} +{}", name, place.threads - 1) : name, material.width / 4));
    const std::size_t start = place.state.starts_with(kUsualState) ? kUsualState.size() : 0;
    states.push_back(clip_end(printable(place.state.substr(start)), material.width / 4));
  }
  const std::vector<OwnCall> calls = own_calls(profile, Unnamed::with_caller);
  const FunctionNames names(profile, material.options);
  const std::size_t width = material.width - kOtherColumns - widest(threads) - widest(states);
  Lines paths{"where"};
  for (const WaitPlace& place : places)
    paths.push_back(place.stack == kNone ? "" : describe_wait(profile, place.stack, calls[place.stack], names, width));

  Lines lines = align({shares, threads, states, paths}, 1);
  lines.insert(lines.begin(), count > places.size() ? fmt::format("Where it waits ({} of {})", places.size(), count)
                                                    : "Where it waits");
  return lines;
}

}  // namespace stacktap::report::overview
