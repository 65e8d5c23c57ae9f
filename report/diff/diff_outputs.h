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

/// The frames of the stack that ends at `node`, starting with the function that was sampled. Threads and the like come
/// last.
[[nodiscard]] std::vector<Index> frames_from_leaf(const Comparison& comparison, Index node);

/// An amount in the comparison's unit, for people; and for programs, which get counts in place of millionths.
[[nodiscard]] std::string format_amount(const Comparison& comparison, double amount);
[[nodiscard]] double outward_amount(const Comparison& comparison, double amount);

/// `+30.0%`, `new` or `gone`.
[[nodiscard]] std::string format_growth(const Change& change);

/// `view` is `overview`, `summary`, `flat`, `traces`, `collapsed` or `spans`.
void write_diff_view(const Comparison& comparison, std::string_view view, std::size_t limit, std::size_t width,
                     std::ostream& out);

void write_diff_json(const Comparison& comparison, const DiffOptions& options, std::ostream& out);

}  // namespace stacktap::report
