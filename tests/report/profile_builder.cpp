#include "tests/report/profile_builder.h"

#include <algorithm>
#include <sstream>

#include "report/model/drop_unused.h"
#include "report/model/interned.h"
#include "report/model/stack_interner.h"

namespace stacktap::report::testing {
namespace {

Function parse_frame(const std::string& frame, Interned<Module, std::string>& modules) {
  for (auto marker = Marker::truncated; !marker_name(marker).empty(); marker = Marker(static_cast<int>(marker) + 1)) {
    if (frame == marker_name(marker)) return {.name = frame, .marker = marker};
  }
  const auto tick = frame.find('`');
  const std::string path =
      tick == std::string::npos ? "/bin/app" : (frame[0] == '/' ? "" : "/lib/") + frame.substr(0, tick);
  return {.name = frame.substr(tick + 1),
          .module = modules.intern({path}, {.path = path, .build_id = "ab12"}),
          .named = frame.find("+0x") == std::string::npos};
}

/// Moves the ` at file:line` of a function's name to its location.
void take_line(Profile& profile, Index index) {
  Function& function = profile.functions[index];
  const auto at = function.name.find(" at /");
  if (at == std::string::npos) return;
  const auto colon = function.name.rfind(':');
  const std::string file = function.name.substr(at + 4, colon - at - 4);
  const auto known = static_cast<Index>(std::ranges::find(profile.files, file) - profile.files.begin());
  if (known == profile.files.size()) profile.files.push_back(file);
  profile.locations[index].lines = {{known, static_cast<std::uint32_t>(std::stoul(function.name.substr(colon + 1)))}};
  function.declared = {known, 1};
  function.name.erase(at);
}

}  // namespace

Profile make_profile(const std::vector<Stack>& stacks) {
  Profile profile{.run = {.command = "app --serve",
                          .start_time = 1'700'000'000'000'000'000,
                          .duration = 2000 * kMillisecond,
                          .events = {{"cpu", "nanoseconds", 4 * kMillisecond, "CPU timers"}},
                          .processes = {{10, "app"}, {20, "child"}},
                          .threads = {{0, 10, "main"}, {0, 11, "worker"}, {1, 20, "child"}}}};
  Interned<Module, std::string> modules;
  Interned<Function, std::string> functions;
  StackInterner nodes;
  Run& run = profile.run;
  for (const Stack& stack : stacks) {
    Index node = kNone;
    for (const std::string& frame : split(stack.frames, '|')) {
      node = nodes.intern(node, functions.intern({frame}, parse_frame(frame, modules)));
    }
    const std::uint64_t weight = stack.milliseconds * kMillisecond;
    for (std::uint64_t sample = 0; sample < stack.samples; ++sample) {
      run.timeline.push_back(
          {run.timeline.size() * kMillisecond, weight / stack.samples, static_cast<Index>(run.totals.size()), 1});
    }
    run.totals.push_back({.stack = node, .thread = stack.thread, .samples = stack.samples, .weight = weight});
  }
  run.stacks = std::move(nodes).take();
  profile.modules = std::move(modules).take();
  profile.functions = std::move(functions).take();
  for (Index index = 0; index < profile.functions.size(); ++index) {
    profile.locations.push_back({profile.functions[index].module, 0x1000 + 16 * index, {index}});
    take_line(profile, index);
  }
  return profile;
}

Profile typical_profile() {
  Profile profile = make_profile({{"main|parse", 25, 100},
                                  {"main|walk|walk|walk", 50, 200},
                                  {"main|walk|libc.so.6`malloc", 50, 400},
                                  {"start|walk", 25, 100, 1},
                                  {"[truncated]|libz.so`libz.so+0x40", 25, 100, 2},
                                  {"[unsampled]", 0, 100, 1}});
  profile.run.events[0].losses = {{"table_full", "Raise -b.", 3}};
  profile.run.notes = {"A static child was not profiled."};
  return profile;
}

std::vector<Profile> parts_of(const Profile& whole, std::vector<std::uint64_t> cuts) {
  std::vector<Profile> parts;
  std::vector<Total> left = whole.run.totals;
  std::uint64_t from = 0;
  cuts.push_back(UINT64_MAX);
  for (const std::uint64_t to : cuts) {
    const auto is_outside = [&](std::uint64_t time) { return time < from || time >= to; };
    Run& run = parts.emplace_back(whole).run;
    std::erase_if(run.timeline, [&](const TimedSample& sample) { return is_outside(sample.time); });
    std::erase_if(run.activity.usages, [&](const Usage& usage) { return is_outside(usage.end); });
    for (Span& span : run.spans) std::erase_if(span.calls, [&](const Call& call) { return is_outside(call.end); });
    run.totals = left;
    if (to != UINT64_MAX) {
      run.duration = to;
      for (Total& total : run.totals) total.samples = total.weight = 0;
      for (const TimedSample& sample : run.timeline) {
        ++run.totals[sample.total].samples, --left[sample.total].samples;
        run.totals[sample.total].weight += sample.weight, left[sample.total].weight -= sample.weight;
      }
      for (Event& event : run.events) event.losses.clear();
      for (Span& span : run.spans) span = {span.name, span.method, span.calls};
      run.waits.clear();
      run.heap = {};
    }
    drop_unused(parts.back());
    from = to;
  }
  return parts;
}

std::string recording_of(const std::vector<Profile>& parts) {
  RecordingWriter writer;
  std::string bytes;
  for (const Profile& part : parts) {
    const RecordingWriter::Chunk chunk = writer.encode(part, &part == &parts.back());
    bytes += chunk.tables + chunk.samples;
  }
  return bytes;
}

std::string report(const Profile& profile, const ReportOptions& options) {
  std::ostringstream out;
  render(profile, options, out);
  return out.str();
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

}  // namespace stacktap::report::testing
