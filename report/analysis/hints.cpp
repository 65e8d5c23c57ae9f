// When a profile's health is poor, and what to tell the reader then.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "report/analysis/health.h"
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
    MarkerHint{Marker::unsampled, 0.05,
               "it was measured but no sample covers it, as when threads or processes end within one interval."},
    MarkerHint{Marker::signal_blocked, 0.01, "it was spent in threads that block the sampling signal."},
    MarkerHint{Marker::no_access, 0.01, "reading the stack of a sleeping thread takes the right to ptrace it."},
};

std::string symbols_advice(bool for_files, bool for_generated_code) {
  std::string advice;
  if (for_files) {
    advice +=
        " Install the debug symbols (on Debian, PACKAGE-dbgsym), set DEBUGINFOD_URLS or give --debug-dir, and "
        "report on the recording again.";
  }
  if (for_generated_code) {
    advice +=
        " Generated code is named by /tmp/perf-PID.map, as from node --perf-basic-prof or java "
        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.";
  }
  return advice;
}

std::string unnamed_hint(const Profile& profile, const Event& event, const Health& health) {
  std::map<std::string_view, std::uint64_t> weight_by_name;
  std::set<ModuleKind> kinds;
  for (const auto& [module, weight] : health.unnamed_weight_by_module) {
    weight_by_name[module == kNone ? "[unknown]" : module_name(profile, module)] += weight;
    if (module != kNone && !is_imported(event)) kinds.insert(profile.modules[module].kind);
  }
  std::vector<std::pair<std::string_view, std::uint64_t>> modules(weight_by_name.begin(), weight_by_name.end());
  std::ranges::stable_sort(modules, [](const auto& a, const auto& b) { return a.second > b.second; });

  std::vector<std::string> listed;
  for (const auto& [name, weight] : modules) {
    if (listed.size() == kModulesListed) {
      listed.push_back(fmt::format("{} more", modules.size() - kModulesListed));
      break;
    }
    listed.push_back(fmt::format("{} ({})", printable(name), format_share(share(weight, health.sampled_weight))));
  }
  return fmt::format("Symbols are missing in {}.{}", join(listed, ", "),
                     symbols_advice(kinds.contains(ModuleKind::elf), kinds.contains(ModuleKind::generated)));
}

/// Whether `weight`, that of a marker which is a whole stack, would be among the hottest paths that a reader looks at.
bool stands_out(const Profile& profile, Index event, const Health& health, std::uint64_t weight) {
  constexpr std::size_t kPathsRead = 5;
  constexpr double kLeastShare = 0.005;
  if (share(weight, health.total.weight) < kLeastShare) return false;
  std::vector<std::uint64_t> by_stack(profile.run.stacks.size());
  for (const Total& total : profile.run.totals) {
    if (total.event == event && total.stack != kNone) by_stack[total.stack] += total.weight;
  }
  return std::ranges::count_if(by_stack, [&](std::uint64_t other) { return other > weight; }) <
         std::ptrdiff_t{kPathsRead};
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
    found.push_back(
        fmt::format("Sampling reached {} of the {} asked for; timers fire at most once per kernel tick. "
                    "Profile for longer to get more samples.",
                    format_rate(*health.rate), format_rate(rate_asked)));
  }
  if (health.sampled_weight > 0 && health.rooted_share < kGoodRootedShare) {
    found.push_back(
        fmt::format("{} of stacks are under [truncated], so their outer callers' totals are too low. "
                    "Code needs unwind tables or frame pointers to be walked.",
                    format_share(1 - health.rooted_share)));
  }
  if (lacks_names) found.push_back(unnamed_hint(profile, event, health));
  for (const auto& [marker, least_share, meaning] : kMarkerHints) {
    const auto weight = health.weight_by_leaf_marker.find(marker);
    if (weight == health.weight_by_leaf_marker.end()) continue;
    const double part = share(weight->second, health.total.weight);
    if (part >= least_share || stands_out(profile, event_index, health, weight->second)) {
      found.push_back(fmt::format("{} is {}: {}", format_share(part), marker_name(marker), meaning));
    }
  }
  for (const Loss& loss : event.losses) {
    if (loss.samples == 0) continue;
    found.push_back(printable(fmt::format("{} lost ({}). {}", format_count(loss.samples), loss.reason, loss.advice)));
  }
  return found;
}

}  // namespace stacktap::report
