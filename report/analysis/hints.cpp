// When a profile's health is poor, and what to tell the reader then.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/analysis/health.h"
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

std::string unnamed_hint(const Profile& profile, const Health& health) {
  std::map<std::string_view, std::uint64_t> weight_by_name;
  bool some_file_lacks_symbols = false;
  for (const auto& [module, weight] : health.unnamed_weight_by_module) {
    weight_by_name[module == kNone ? "[unknown]" : module_name(profile, module)] += weight;
    some_file_lacks_symbols |= module != kNone && profile.modules[module].kind == ModuleKind::elf;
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
  return fmt::format("Symbols are missing in {}. {}", join(listed, ", "),
                     some_file_lacks_symbols
                         ? "Install the debug symbols (on Debian, PACKAGE-dbgsym) or use an unstripped build."
                         : "Code that is generated at run time has none.");
}

}  // namespace

std::vector<std::string> hints(const Profile& profile, Index event_index, const Health& health) {
  const Event& event = profile.run.events[event_index];
  std::vector<std::string> found;
  if (!health.exact && health.total.samples > 0 && health.total.samples < kEnoughSamples) {
    found.push_back(
        fmt::format("With only {}, the shares are rough. Profile for longer, under more load, or with a smaller -i.",
                    format_count(health.total.samples, "sample")));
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
  if (health.named_share < kGoodNamedShare && !health.unnamed_weight_by_module.empty()) {
    found.push_back(unnamed_hint(profile, health));
  }
  for (const auto& [marker, least_share, meaning] : kMarkerHints) {
    const auto weight = health.weight_by_leaf_marker.find(marker);
    if (weight == health.weight_by_leaf_marker.end()) continue;
    if (const double part = share(weight->second, health.total.weight); part >= least_share) {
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
