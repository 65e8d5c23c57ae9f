#include "report/views/overview/load_chart.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/function_names.h"
#include "report/analysis/time/spikes.h"
#include "report/analysis/time/time_range.h"
#include "report/model/labels.h"
#include "report/text/bars.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"
#include "report/views/phrases.h"

namespace stacktap::report {
namespace {

/// `rate` is weight per nanosecond.
std::string format_load(const Request& request, double rate) {
  constexpr double kMost = 1e18;
  const Event& event = request.profile.run.events[request.event];
  if (!measures_time(event))
    return format_weight(request, static_cast<std::uint64_t>(std::min(rate * 1e9, kMost))) + "/s";
  const bool waits = event.name == kLockHolders || load_is_of_waits(request.profile.run, request.event);
  return fmt::format("{:.2f} {}", rate, waits ? "waiting" : "cores");
}

/// The innermost that has a name, and its own caller.
std::string name_functions(const Profile& profile, const Spike& spike, std::size_t width) {
  constexpr std::size_t kMostNames = 2;
  const FunctionNames all_names(profile, {});
  std::vector<std::string> names;
  const auto is_named = [&](Index function) { return profile.functions[function].named; };
  const bool has_names = std::ranges::any_of(spike.functions, is_named);
  for (const Index function : spike.functions) {
    if (has_names && !is_named(function)) continue;
    if (names.empty() || (names.size() < kMostNames && profile.functions[function].own))
      names.push_back(printable(all_names.shown(function)));
  }
  std::string text;
  for (const std::string& name : short_names(names, width / 2 - 2)) {
    if (!text.empty() && text.size() + name.size() + 4 > width) break;
    text += text.empty() ? name : " <- " + name;
  }
  return text;
}

}  // namespace

std::string load_chart(const Request& request, std::size_t width) {
  constexpr std::size_t kOtherColumns = std::string_view("Load || peak 10.00 waiting").size();
  constexpr std::size_t kSamplesPerBar = 10;  // Fewer would draw only noise.
  constexpr std::size_t kFewestBars = 4;
  const Run& run = request.profile.run;
  const auto samples = static_cast<std::size_t>(std::ranges::count_if(
      run.timeline, [&](const TimedSample& sample) { return run.totals[sample.total].event == request.event; }));
  const std::size_t bars = std::min(width - std::min(width, kOtherColumns), samples / kSamplesPerBar);
  const std::uint64_t span = run.duration - run.timeline_start;
  if (bars < kFewestBars || span == 0) return {};

  const std::uint64_t bar_width = (span + bars - 1) / bars;
  const std::vector<double> load = load_over_time(run, request.event, bar_width);
  const double peak = std::ranges::max(load);
  if (peak <= 0) return {};
  const std::string chart = std::string(kLoadChartLead) + draw_bars(load, peak);
  return chart + clip_end("| peak " + format_load(request, peak / static_cast<double>(bar_width)),
                          width - kLoadChartLead.size() - load.size());
}

std::vector<std::string> spike_lines(const Request& request, const TimeOptions& time, std::size_t width) {
  constexpr std::size_t kMostSpikes = 2;
  constexpr std::string_view kLead = "Spike: ";
  const Run& run = request.profile.run;
  std::vector<Spike> spikes = find_spikes(request.profile, request.event);
  spikes.resize(std::min(spikes.size(), kMostSpikes));
  std::vector<std::string> lines;
  for (const Spike& spike : spikes) {
    const std::string figures =
        spike.kind == Spike::Kind::load
            ? fmt::format("{}, against {}", format_load(request, spike.inside), format_load(request, spike.outside))
            : fmt::format("{}, against {}", format_share(spike.inside), format_share(spike.outside));
    const std::string names = name_functions(request.profile, spike, width - kLead.size());
    const std::string text = fmt::format("{}{}{} elsewhere", names, names.empty() ? "" : ": ", figures);
    std::ranges::copy(wrap(kLead, text, width), std::back_inserter(lines));
    const std::string range = fmt::format("--from {} --to {}", format_time_argument(run, time, spike.start),
                                          format_time_argument(run, time, spike.end));
    std::ranges::copy(wrap(std::string(kLead.size(), ' '), "See " + range, width), std::back_inserter(lines));
  }
  return lines;
}

}  // namespace stacktap::report
