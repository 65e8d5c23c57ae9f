// `diff`: compares two profiles, and writes the result.
#pragma once

#include <iosfwd>

#include "report/diff/compare.h"
#include "report/diff/diff_options.h"
#include "report/options.h"

namespace stacktap::report {

/// Narrows both by `options` first. Throws std::runtime_error if they measure different things.
[[nodiscard]] Comparison compare(NamedProfile before, NamedProfile after, const ReportOptions& options,
                                 Scaling scaling);

/// Throws std::invalid_argument if `options` ask for what a comparison lacks.
void check_diff_outputs(const ReportOptions& options);

void write_comparison(const Comparison& comparison, const ReportOptions& options, const DiffOptions& diff,
                      std::ostream& out);

}  // namespace stacktap::report
