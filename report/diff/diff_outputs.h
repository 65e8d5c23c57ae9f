// The text and the JSON of a comparison.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "report/diff/comparison.h"
#include "report/diff/diff_options.h"

namespace stacktap::report {

/// The nodes at which stacks end: those beyond noise first, then by the size of the difference.
[[nodiscard]] std::vector<Index> stacks_by_change(const Comparison& comparison);

/// `+30.0%`, `new` or `gone`.
[[nodiscard]] std::string format_growth(const Change& change);

/// `view` is `overview`, `summary`, `flat`, `traces` or `collapsed`.
void write_diff_view(const Comparison& comparison, std::string_view view, std::size_t limit, std::size_t width,
                     std::ostream& out);

void write_diff_json(const Comparison& comparison, const DiffOptions& options, std::ostream& out);

}  // namespace stacktap::report
