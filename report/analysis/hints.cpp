// When a profile's health is poor, and what to tell the reader then.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "report/analysis/health.h"
#include "report/analysis/kernel_counts.h"
#include "report/analysis/packaged.h"
#include "report/analysis/weights.h"
#include "report/model/imported.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

constexpr std::uint64_t kEnoughSamples = 100;
constexpr double kGoodShareOfRate = 0.8;
constexpr double kGoodRootedShare = 0.99;
constexpr double kGoodNamedShare = 0.9;
constexpr std::size_t kModulesListed = 3;

struct MarkerHint {
  Marker marker;
  double least_share;
  std::string_view meaning;
};

constexpr std::array kMarkerHints = {
    MarkerHint{Marker::unsampled, 0.05, "the kernel counted it, but no sample covers it."},
    MarkerHint{Marker::signal_blocked, 0.01, "it was spent in threads that block the sampling signal."},
    MarkerHint{Marker::no_access, 0.01,
               "the stacks of these sleeping threads could not be read. `stacktap doctor` checks the right to."},
    MarkerHint{Marker::kernel, 0.05,
               "it is time in the kernel, whose callers only root can sample from outside. --kernel adds its frames."},
};

/// What the run shows of where unsampled CPU time went; empty if it shows nothing.
std::string unsampled_causes(const Run& run, const Event& event, std::uint64_t weight) {
  constexpr double kWorthSaying = 0.1;
  constexpr std::uint64_t kUsualStartAndExit = 1'000'000;  // Of a dynamically linked program.
  if (event.name != "cpu" && event.name != "wall") return "";
  std::string causes;
  if (const std::uint64_t agent = std::min(add_up(run.activity).agent_time, weight);
      share(agent, weight) >= kWorthSaying)
    causes += fmt::format(" stacktap's own thread used {} of it.", format_duration(agent));
  const auto started = static_cast<std::uint64_t>(std::ranges::count_if(
      run.activity.processes, [](const ProcessLife& process) { return process.start.has_value(); }));
  if (share(started * kUsualStartAndExit, weight) >= kWorthSaying)
    causes += fmt::format(" That includes the loading and exit of {}.", format_count(started, "process"));
  return causes;
}

/// The way to get names for `module`; empty if there is none.
std::string symbols_advice(const Module& module) {
  if (module.kind == ModuleKind::generated) {
    return "Generated code is named by /tmp/perf-PID.map, as from node --perf-basic-prof.";
  }
  if (module.path == kVdsoPath) return "";
  if (module.build_id.empty()) return "Profile a build that is not stripped.";
  if (!is_packaged(module.path)) return "Profile a build that is not stripped, or give its folder with --debug-dir.";
  const bool is_glibc = module.path.ends_with("/libc.so.6") || module.path.ends_with("/libm.so.6");
  return fmt::format(
      "Install the debug symbols (on Debian, {}) or set DEBUGINFOD_URLS, and report on the recording again.",
      is_glibc ? "libc6-dbg" : "PACKAGE-dbgsym");
}

/// The advice is for the module that lacks the most.
std::string unnamed_hint(const Profile& profile, const Event& event, const Health& health) {
  Weights<std::string_view> by_name;
  for (const auto& [module, weight] : health.unnamed_weight_by_module)
    by_name[module == kNone ? "[unknown]" : module_name(profile, module)] += weight;
  std::vector<std::string> listed;
  for (const auto& [name, weight] : heaviest_first(by_name)) {
    if (listed.size() == kModulesListed) {
      listed.push_back(fmt::format("{} more", by_name.size() - kModulesListed));
      break;
    }
    listed.push_back(fmt::format("{} ({})", printable(name), format_share(share(weight, health.sampled_weight))));
  }
  const Index worst = heaviest_or(health.unnamed_weight_by_module, kNone);
  const std::string advice = worst == kNone || is_imported(event) ? "" : symbols_advice(profile.modules[worst]);
  return fmt::format("Symbols are missing in {}.{}{}", join(listed, ", "), advice.empty() ? "" : " ", advice);
}

/// Names the module of the outermost frame that most truncated stacks have.
std::string truncated_hint(const Profile& profile, Index event, const Health& health) {
  const auto location_of = [&](Index node) -> const Location& {
    return profile.locations[profile.run.stacks[node].location];
  };
  std::vector<Index> last_module;  // By stack.
  for (const StackNode& node : profile.run.stacks) {
    if (node.parent == kNone) {
      last_module.push_back(kNone);
    } else {
      const bool is_last = profile.functions[location_of(node.parent).functions.front()].marker == Marker::truncated;
      last_module.push_back(is_last ? profile.locations[node.location].module : last_module[node.parent]);
    }
  }
  Weights<Index> modules;
  for (const Total& total : profile.run.totals) {
    if (total.event == event && total.stack != kNone && last_module[total.stack] != kNone)
      modules[last_module[total.stack]] += total.weight;
  }
  const Index worst = heaviest_or(modules, kNone);
  const bool has_no_file = worst != kNone && profile.modules[worst].kind == ModuleKind::generated;
  const std::string module = has_no_file ? "code that belongs to no file" : printable(module_name(profile, worst));
  return fmt::format("{} of stacks are under [truncated], so their outer callers' totals are too low.{}",
                     format_share(1 - health.rooted_share),
                     module.empty() ? "" : fmt::format(" The walk stops most often in {}.", module));
}

/// Whether `weight`, that of a marker which is a whole stack, would be among the hottest paths that a reader looks at.
bool stands_out(const Profile& profile, Index event, const Health& health, std::uint64_t weight) {
  constexpr std::size_t kPathsRead = 5;
  if (share(weight, health.total.weight) < kLeastMarkerShare) return false;
  std::vector<std::uint64_t> by_stack(profile.run.stacks.size());
  for (const Total& total : profile.run.totals) {
    if (total.event == event && total.stack != kNone) by_stack[total.stack] += total.weight;
  }
  return std::ranges::count_if(by_stack, [&](std::uint64_t other) { return other > weight; }) <
         std::ptrdiff_t{kPathsRead};
}

/// On markers and losses. The overview has room for few, so those on the most of the profile come first.
std::vector<std::string> gap_hints(const Profile& profile, Index event_index, const Health& health) {
  const Event& event = profile.run.events[event_index];
  std::multimap<double, std::string, std::greater<>> by_share;
  for (const auto& [marker, least_share, meaning] : kMarkerHints) {
    const auto weight = health.weight_by_leaf_marker.find(marker);
    if (weight == health.weight_by_leaf_marker.end()) continue;
    const double part = share(weight->second, health.total.weight);
    if (part >= least_share || stands_out(profile, event_index, health, weight->second)) {
      by_share.emplace(
          part, fmt::format("{} is {}: {}{}", format_share(part), marker_name(marker), meaning,
                            marker == Marker::unsampled ? unsampled_causes(profile.run, event, weight->second) : ""));
    }
  }
  for (const Loss& loss : event.losses) {
    if (loss.samples == 0) continue;
    by_share.emplace(share(loss.samples, health.total.samples),
                     printable(fmt::format("{} lost ({}). {}", format_count(loss.samples), loss.reason, loss.advice)));
  }
  std::vector<std::string> found;
  for (auto& [part, hint] : by_share) found.push_back(std::move(hint));
  return found;
}

}  // namespace

std::vector<std::string> hints(const Profile& profile, Index event_index, const Health& health) {
  const Event& event = profile.run.events[event_index];
  std::vector<std::string> found;
  if (!health.exact && health.total.samples > 0 && health.total.samples < kEnoughSamples) {
    found.push_back(
        fmt::format("With only {}, the shares are rough.{}", format_count(health.total.samples, "sample"),
                    is_imported(event) ? "" : " Profile for longer, under more load, or with a smaller -i."));
  }
  const bool lacks_names = health.named_share < kGoodNamedShare && !health.unnamed_weight_by_module.empty();
  if (is_imported(event)) {
    if (lacks_names) found.push_back(unnamed_hint(profile, event, health));
    return found;
  }
  const double rate_asked = share(1'000'000'000, event.interval);
  if (health.rate && event.name == "cpu" && *health.rate < kGoodShareOfRate * rate_asked) {
    found.push_back(fmt::format("Sampling reached {} of the {} asked for. Profile for longer to get more samples.",
                                format_rate(*health.rate), format_rate(rate_asked)));
  }
  if (health.sampled_weight > 0 && health.rooted_share < kGoodRootedShare)
    found.push_back(truncated_hint(profile, event_index, health));
  if (lacks_names) found.push_back(unnamed_hint(profile, event, health));
  std::ranges::move(gap_hints(profile, event_index, health), std::back_inserter(found));
  return found;
}

}  // namespace stacktap::report
