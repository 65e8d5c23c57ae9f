#include "report/model/profile.h"

namespace stacktap::report {

std::string_view module_name(const Profile& profile, Index module) {
  return module == kNone ? std::string_view() : file_name(profile.modules[module].path);
}

std::string_view marker_name(Marker marker) {
  switch (marker) {
    case Marker::truncated:
      return "[truncated]";
    case Marker::frames_omitted:
      return "[frames omitted]";
    case Marker::table_full:
      return "[table full]";
    case Marker::unsampled:
      return "[unsampled]";
    case Marker::signal_blocked:
      return "[signal blocked]";
    case Marker::no_access:
      return "[no access]";
    case Marker::kernel:
      return "[kernel]";
    case Marker::none:
      break;
  }
  return {};
}

}  // namespace stacktap::report
