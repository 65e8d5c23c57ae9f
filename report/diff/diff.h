// `diff`: compares two profiles, and writes the result.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "report/diff/comparison.h"
#include "report/diff/diff_options.h"

namespace stacktap::report {

struct NamedProfile {
  std::string file;
  Profile profile;
};

/// Narrows both by `options` first. Throws std::runtime_error if they measure different things.
[[nodiscard]] Comparison compare(NamedProfile before, NamedProfile after, const ReportOptions& options,
                                 Scaling scaling);

/// A printable phrase for each cost that grew beyond noise and by more than `limit` of itself: the total's, or that of
/// a function whose growth is not trifling beside the total.
[[nodiscard]] std::vector<std::string> regressions(const Comparison& comparison, double limit);

/// Throws std::invalid_argument if `options` ask for what a comparison lacks.
void check_diff_outputs(const ReportOptions& options);

void write_comparison(const Comparison& comparison, const ReportOptions& options, const DiffOptions& diff,
                      std::ostream& out);

}  // namespace stacktap::report
