#include "tests/page/profiles.h"

#include <random>
#include <set>

#include "report/model/stack_interner.h"
#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {

Profile two_events_profile() {
  Profile profile = typical_profile();
  Run& run = profile.run;
  run.events.push_back({"wall", "nanoseconds", 10 * kMillisecond, "timers"});
  run.labels = {{{"state", "running"}}, {{"state", "sleeping"}, {"route", "/login"}}};
  const Index parse = run.totals[0].stack;
  run.totals.push_back({1, run.stacks[parse].parent, 0, 0, 150, 1500 * kMillisecond});
  run.totals.push_back({1, parse, 0, 1, 50, 500 * kMillisecond});
  return profile;
}

Profile lines_profile(const std::string& path) {
  Profile profile = make_profile({{"hash", 150, 750}, {"main", 50, 250}});
  profile.files = {path};
  profile.modules[0].modified = 1;
  profile.locations[0].functions = {0, 1};
  profile.locations[0].lines = {{0, 8}, {0, 3}};
  profile.locations[1].lines = {{0, 4}};
  return profile;
}

Profile traced_profile(const std::string& path) {
  Profile profile = lines_profile(path);
  const auto first = static_cast<Index>(profile.locations.size());
  profile.locations.push_back({0, 0x10, {0}, {{0, 8}}, "\x90", false, 1});
  profile.locations.push_back({0, 0x11, {0}, {{0, 8}}, "\x75\xfd", false, 2});  // jne 0x10
  profile.locations.push_back({0, 0x13, {0}, {{0, 9}}, "\xc3", false, 4});
  profile.run.stretches = {{first, first + 1}, {first, first + 1, first + 2}};
  profile.run.traces = {{0, 0, 0, 1}};
  profile.run.totals[0].trace = 0;
  return profile;
}

Profile odd_names_profile() {
  const std::string odd = "</script><b>\x1b\xff\xef\xbf\xbf&amp;\"{{names}}]]><!--";
  Profile profile = make_profile({{odd + '`' + odd + "|__proto__", 150, 750}, {"constructor", 50, 250, 1}});
  Run& run = profile.run;
  run.command = "</title></noscript>" + odd;
  run.events[0].name = run.threads[0].name = run.processes[0].name = odd;
  run.notes = {odd};
  profile.files = {odd};
  profile.locations[0].lines = {{0, 1}};
  return profile;
}

Profile large_profile(std::size_t stacks, std::size_t samples) {
  constexpr Index kFunctions = 5000;
  constexpr Index kThreads = 8;
  std::vector<Stack> functions;
  for (Index index = 0; index < kFunctions; ++index) {
    functions.push_back(
        {"lib" + std::to_string(index % 5) + ".so`engine::stage_" + std::to_string(index) + "(Batch&)"});
  }
  Profile profile = make_profile(functions);
  Run& run = profile.run;
  run.duration = samples * kMillisecond;
  run.totals.clear();
  run.threads.clear();
  for (Index thread = 0; thread < kThreads; ++thread)
    run.threads.push_back({0, static_cast<int>(100 + thread), "pool"});

  // Each function has a few callees, of which the first is the likeliest.
  std::mt19937 random;
  std::geometric_distribution<Index> callee(0.75);
  StackInterner nodes;
  for (std::set<Index> leaves; leaves.size() < stacks;) {
    Index function = 0;
    Index node = kNone;
    for (auto depth = 10 + random() % 31; depth > 0; --depth) {
      node = nodes.intern(node, function);
      function = (function * 31 + 1 + callee(random) * 977) % kFunctions;
    }
    if (leaves.insert(node).second) run.totals.push_back({.stack = node, .thread = node % kThreads});
  }
  run.stacks = std::move(nodes).take();

  for (std::size_t sample = 0; sample < samples; ++sample) {
    const auto total = static_cast<Index>(sample < stacks ? sample : random() % (1 + random() % stacks));
    const std::uint64_t weight = 3 * kMillisecond + random() % (2 * kMillisecond);
    run.timeline.push_back({sample * kMillisecond, weight, total});
    run.totals[total].samples += 1;
    run.totals[total].weight += weight;
  }
  return profile;
}

}  // namespace stacktap::report::testing
