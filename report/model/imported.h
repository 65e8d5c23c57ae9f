// What an event that another tool recorded does not say.
#pragma once

#include <cstdint>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

/// The `source` of an imported event starts with one of these.
inline constexpr const char* kImported = "imported";
inline constexpr const char* kFromFolded = "imported from folded stacks";
inline constexpr const char* kFromPerfScript = "imported from perf script";
inline constexpr const char* kFromBranchStacks = "imported from perf's branch stacks";
inline constexpr const char* kFromMacosSample = "imported from macOS sample";
inline constexpr const char* kFromPprof = "imported from pprof";

/// The end of the `source` of an event whose file has weights alone. Each of its entries stands as one sample.
inline constexpr const char* kUncounted = ", without sample counts";

/// The unit of a count that has fractions: its weights are in millionths.
inline constexpr const char* kMillionths = "millionths";
inline constexpr std::uint64_t kMillion = 1'000'000;

/// Such an event does not say whether its stacks are whole, or what was lost, and no option of ours would mend it.
[[nodiscard]] inline bool is_imported(const Event& event) { return event.source.starts_with(kImported); }

/// Other tools' addresses may count from elsewhere than ours, so no binary can be asked about them.
[[nodiscard]] inline bool has_foreign_addresses(const Event& event) {
  return is_imported(event) && event.source != kFromBranchStacks;
}

/// If not, its numbers of samples mean nothing: it has no rate and no known sampling error.
[[nodiscard]] inline bool counts_samples(const Event& event) { return !event.source.ends_with(kUncounted); }

[[nodiscard]] inline bool has_fractions(const Event& event) { return event.unit == kMillionths; }

/// The unit and the amounts that other programs are given.
[[nodiscard]] inline std::string_view outward_unit(const Event& event) {
  return has_fractions(event) ? "count" : std::string_view(event.unit);
}
[[nodiscard]] inline double outward_amount(const Event& event, std::uint64_t weight) {
  return static_cast<double>(weight) / static_cast<double>(has_fractions(event) ? kMillion : 1);
}

}  // namespace stacktap::report
