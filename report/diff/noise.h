// How far two sampled costs of the same work may lie apart.
#pragma once

#include "report/diff/comparison.h"
#include "report/model/cost.h"

namespace stacktap::report {

/// Takes numbers of samples to be Poisson counts, which errs on the safe side for a timer's. The chance of a false
/// alarm is shared out among costs by their size, so it stays the same however many functions a program has.
class NoiseModel {
 public:
  /// Of the whole profiles. Without `counts_samples`, no noise is known, and every difference is beyond it.
  NoiseModel(Cost before, Cost after, double scale, bool counts_samples);

  [[nodiscard]] Change change(const Cost& before, const Cost& after) const;

 private:
  Cost before_;
  Cost after_;
  double scale_;
  bool counts_samples_;
};

}  // namespace stacktap::report
