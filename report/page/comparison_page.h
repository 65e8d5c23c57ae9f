#pragma once

#include <iosfwd>

#include "report/diff/comparison.h"

namespace stacktap::report {

/// The page of a diff: a flame graph that is red where the cost grew, and blue where it shrank.
void write_comparison_page(const Comparison& comparison, std::ostream& out);

}  // namespace stacktap::report
