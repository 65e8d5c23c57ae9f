// What every view and format is given, beside the groups of options that it names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include "report/model/profile.h"

namespace stacktap::report {

struct Request {
  const Profile& profile;
  Index event;                   ///< The event to show.
  std::size_t limit = SIZE_MAX;  ///< The N of `flat=N`.
  int columns = 0;               ///< Width of the terminal that the report goes to; 0 if it goes elsewhere.
  std::string filters;           ///< Those that dropped samples, as typed; empty if there are none.
};

}  // namespace stacktap::report
