// What `--step`, `--by`, `--sort` and `--pivot` ask of the activity table.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string_view>

#include "report/model/option_groups.h"

namespace stacktap::report {

enum class Level : std::uint8_t { total, cpu, process, thread, process_cpu, thread_cpu };
enum class SortKey : std::uint8_t { cpu, faults, io_wait, io_operations, io_bytes, id };
enum class Pivot : std::uint8_t { actual, wanted };

/// As `--by` spells it.
[[nodiscard]] std::string_view level_name(Level level);

struct ActivityQuery {
  /// Throws std::invalid_argument.
  explicit ActivityQuery(const ActivityOptions& options);

  std::uint64_t step = 0;  ///< 0 for one table of the whole range.
  std::set<Level> levels;
  SortKey sort = SortKey::cpu;
  std::optional<Pivot> pivot;
};

}  // namespace stacktap::report
