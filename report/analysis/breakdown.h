// An event's weight by what its labels say: `wall` by state, `lock` by lock, and the kernel's part of `cpu` by call.
#pragma once

#include <string>
#include <vector>

#include "report/model/cost.h"
#include "report/model/profile.h"

namespace stacktap::report {

inline constexpr const char* kKernelCalls = "kernel";

struct Breakdown {
  struct Row {
    Index labels;
    std::string text;  ///< `sleeping in futex`, `queue_mutex (mutex)`. Any bytes.
    Cost cost;
  };
  std::string subject;    ///< `states`, `locks` or `kernel`; empty if the event has no such labels.
  std::vector<Row> rows;  ///< Heaviest first.
};

[[nodiscard]] Breakdown break_down(const Run& run, Index event);

/// A row's text for these labels; empty if they have none.
[[nodiscard]] std::string describe_labels(const Run& run, Index labels);

}  // namespace stacktap::report
