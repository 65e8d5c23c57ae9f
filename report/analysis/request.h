// What every view and format is given, beside the groups of options that it names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// Something that stands out.
struct Finding {
  std::string kind;  ///< A stable key, such as `allocator`.
  std::string text;  ///< The evidence and the next step. Printable.
};

struct SpanSummary;

struct Request {
  const Profile& profile;
  Index event;                   ///< The event to show.
  std::size_t limit = SIZE_MAX;  ///< The N of `flat=N`.
  int columns = 0;               ///< Width of the terminal that the report goes to; 0 if it goes elsewhere.
  std::string filters;           ///< Those that dropped samples, as typed; empty if there are none.
  std::vector<Finding> findings;
  const std::vector<SpanSummary>* spans = nullptr;  ///< One for each of the run's, or null if it has none.
};

}  // namespace stacktap::report
