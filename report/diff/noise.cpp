#include "report/diff/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stacktap::report {
namespace {

/// That any self cost of two runs of the same work is called changed, either way.
constexpr double kFalseAlarmChance = 0.02;

/// The number of standard deviations that a normal variable passes, either way, with this chance. Newton's method on
/// the logarithm, which is nearly a parabola.
double deviations_for(double chance) {
  constexpr int kSteps = 3;
  double x = std::sqrt(-std::log(chance));
  for (int step = 0; step < kSteps; ++step) {
    const double tail = std::erfc(x);
    x += std::log(tail / chance) * tail / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
  }
  return x * std::numbers::sqrt2;
}

/// Of `part`'s own samples; or if it has none, of the whole's.
double weight_per_sample(const Cost& part, const Cost& whole) {
  const Cost& sampled = part.samples > 0 && part.weight > 0 ? part : whole;
  return share(sampled.weight, sampled.samples);
}

}  // namespace

NoiseModel::NoiseModel(Cost before, Cost after, double scale, bool counts_samples)
    : before_(before), after_(after), scale_(scale), counts_samples_(counts_samples) {}

Change NoiseModel::change(const Cost& before, const Cost& after) const {
  Change change{static_cast<double>(before.weight), static_cast<double>(after.weight) * scale_};
  const double both = change.before + change.after;
  if (both == 0) return change;
  constexpr double kRoundingError = 1e-9;
  change.noise = both * kRoundingError;

  double grain_before = weight_per_sample(before, before_);
  double grain_after = weight_per_sample(after, after_) * scale_;
  if (grain_before == 0) grain_before = grain_after;
  if (grain_after == 0) grain_after = grain_before;
  if (!counts_samples_ || grain_before == 0) return change;

  // If nothing changed, both sides have this mean, and each a variance of the mean times its grain.
  const double mean = (change.before * grain_after + change.after * grain_before) / (grain_before + grain_after);
  const double deviation = std::sqrt(mean * (grain_before + grain_after));
  const double size = both / (static_cast<double>(before_.weight) + static_cast<double>(after_.weight) * scale_);
  // Samples are whole, which makes up for half of one.
  change.noise = deviations_for(kFalseAlarmChance * size) * deviation + std::max(grain_before, grain_after) / 2;
  return change;
}

}  // namespace stacktap::report
