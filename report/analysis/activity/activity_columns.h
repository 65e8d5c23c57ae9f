// The figures of an activity row, which the table and the spreadsheet share.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "report/analysis/activity/activity_table.h"

namespace stacktap::report {

/// A row, and what its figures are relative to.
struct RowInStep {
  const ActivityRow& row;
  std::uint64_t length;
  std::uint32_t cpus;
};

using Figure = std::optional<double>;  ///< Empty if the kernel did not give it.

struct ActivityColumn {
  /// The narrowest table that has it.
  enum class From : std::uint8_t { narrow, usual, wide };

  std::string_view key;  ///< In a spreadsheet.
  std::string_view above;
  std::string_view heading;
  From from;
  int width;  ///< In a table that is not wide.
  int decimals;
  Figure (*figure)(const RowInStep&);

  /// `-` for an empty figure.
  [[nodiscard]] std::string format(const RowInStep& row) const;
};

[[nodiscard]] std::span<const ActivityColumn> activity_columns();
[[nodiscard]] const ActivityColumn& activity_column(std::string_view key);

}  // namespace stacktap::report
