#include "report/model/profile.h"

namespace stacktap::report {

std::string_view module_name(const Profile& profile, Index module) {
  if (module == kNone) return {};
  const std::string_view path = profile.modules[module].path;
  const auto slash = path.rfind('/');
  return slash == std::string_view::npos ? path : path.substr(slash + 1);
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
    case Marker::none:
      break;
  }
  return {};
}

}  // namespace stacktap::report
