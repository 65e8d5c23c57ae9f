#include "report/analysis/health.h"

#include <algorithm>
#include <cmath>

#include "report/model/imported.h"
#include "report/model/labels.h"

namespace stacktap::report {
namespace {

struct StackTraits {
  bool rooted = false;
  const Function* innermost_code = nullptr;  ///< Null if the stack holds only markers.
};

const Function& leaf_function(const Profile& profile, const StackNode& node) {
  return profile.functions[profile.locations[node.location].functions.front()];
}

std::vector<StackTraits> stack_traits(const Profile& profile) {
  std::vector<StackTraits> traits;
  traits.reserve(profile.run.stacks.size());
  for (const StackNode& node : profile.run.stacks) {
    const Function& function = leaf_function(profile, node);
    StackTraits stack =
        node.parent == kNone ? StackTraits{.rooted = function.marker != Marker::truncated} : traits[node.parent];
    if (function.marker == Marker::none)
      stack.innermost_code = &profile.functions[profile.locations[node.location].functions.back()];
    traits.push_back(stack);
  }
  return traits;
}

}  // namespace

Health assess(const Profile& profile, Index event) {
  const auto traits = stack_traits(profile);
  Health health;
  std::uint64_t rooted = 0;
  std::uint64_t named = 0;
  std::uint64_t walked = 0;
  for (const Total& total : profile.run.totals) {
    if (total.event != event) continue;
    health.total += {total.samples, total.weight};
    if (total.samples > 0) health.sampled_weight += total.weight;
    if (total.samples > 0) walked += total.weight;
    if (total.stack == kNone) continue;
    health.weight_by_leaf_marker[leaf_function(profile, profile.run.stacks[total.stack]).marker] += total.weight;
    if (total.samples == 0) continue;
    const auto& [is_rooted, code] = traits[total.stack];
    // Such time was measured, and there was no stack to walk or to name.
    if (leaf_function(profile, profile.run.stacks[total.stack]).marker == Marker::kernel) {
      walked -= total.weight;
      continue;
    }
    if (is_rooted) rooted += total.weight;
    if (code != nullptr) (code->named ? named : health.unnamed_weight_by_module[code->module]) += total.weight;
  }
  health.rooted_share = walked != health.sampled_weight && walked == 0 ? 1 : share(rooted, walked);
  health.named_share = walked != health.sampled_weight && walked == 0 ? 1 : share(named, walked);
  for (const Loss& loss : profile.run.events[event].losses) health.lost += loss.samples;
  health.exact = base_name(profile.run.events[event]) == "lock" || !counts_samples(profile.run.events[event]);
  if (measures_time(profile.run.events[event]) && !health.exact && health.sampled_weight > 0) {
    health.rate = share(health.total.samples, health.sampled_weight) * 1e9;
  }
  return health;
}

// Agresti and Coull's interval, which unlike the plain one does not claim certainty at a share of 0 or 1.
double Health::sampling_error(const Cost& part) const {
  if (part.samples == 0 || exact) return 0;
  constexpr double kZ = 1.96;
  const auto samples = static_cast<double>(total.samples);
  const double padded_samples = samples + kZ * kZ;
  const double padded_share =
      (std::min(share(part.weight, sampled_weight), 1.0) * samples + kZ * kZ / 2) / padded_samples;
  return kZ * std::sqrt(padded_share * (1 - padded_share) / padded_samples) * share(sampled_weight, total.weight);
}

}  // namespace stacktap::report
