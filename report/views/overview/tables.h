// The overview's tables.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "report/analysis/call_tree.h"
#include "report/analysis/function_names.h"
#include "report/analysis/health.h"
#include "report/analysis/request.h"
#include "report/text/quantities.h"

namespace stacktap::report::overview {

using Lines = std::vector<std::string>;

/// What every table is made from.
struct Material {
  const Request& request;
  const TreeOptions& options;
  Health health;
  CallTree tree;  ///< Not reversed.
  std::size_t width;

  [[nodiscard]] std::string percent(const Cost& cost) const {
    return format_share(share(cost.weight, health.total.weight));
  }

  [[nodiscard]] bool is_slight_marker(Index frame, const Cost& cost) const {
    const Index function = tree.frames[frame].function;
    return function != kNone && request.profile.functions[function].marker != Marker::none &&
           share(cost.weight, health.total.weight) < kLeastMarkerShare;
  }
};

// Each has a title and at most `rows` rows, or is empty.
[[nodiscard]] Lines own_table(const Material& material, std::size_t rows);
[[nodiscard]] Lines wait_table(const Material& material, std::size_t rows);
[[nodiscard]] Lines holder_table(const Material& material, std::size_t rows);
/// It ends with two lines of charts.
[[nodiscard]] Lines growth_table(const Material& material, std::size_t rows);
[[nodiscard]] Lines function_table(const Material& material, std::size_t rows);
/// Here a row is a line, and a path may take two.
[[nodiscard]] Lines path_table(const Material& material, std::size_t rows);

/// Columns of cells as aligned lines. The first `numbers` columns are set right.
[[nodiscard]] Lines align(const std::vector<Lines>& columns, std::size_t numbers);

struct FunctionAt {
  Index function = kNone;
  SourceLine line;
  std::string_view lead;
};

/// A column of `parse rows.c:12`, with its heading.
[[nodiscard]] Lines name_with_lines(const Material& material, const FunctionNames& names,
                                    const std::vector<FunctionAt>& functions, std::size_t width);

[[nodiscard]] std::size_t widest(const Lines& cells);

}  // namespace stacktap::report::overview
