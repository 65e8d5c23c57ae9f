#include "report/text/frame_names.h"

#include <fmt/core.h>

#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

Marker marker_called(std::string_view name) {
  if (!name.starts_with('[')) return Marker::none;
  for (auto marker = Marker::truncated; !marker_name(marker).empty(); marker = Marker(static_cast<int>(marker) + 1)) {
    if (name == marker_name(marker)) return marker;
  }
  return Marker::none;
}

bool is_stand_in(std::string_view name) {
  if (name.empty() || name == "[unknown]" || name == "??" || name == "???") return true;
  return is_hex(name.starts_with("0x") ? name.substr(2) : "") || without_offset(name) != name;
}

}  // namespace

Function function_called(std::string name) {
  const Marker marker = marker_called(name);
  const bool named = marker == Marker::none && !is_stand_in(name);
  return {.name = std::move(name), .named = named, .marker = marker};
}

std::string name_for_address(std::string_view module, std::uint64_t address) {
  return fmt::format("{}{}{:#x}", module, module.empty() ? "" : "+", address);
}

}  // namespace stacktap::report
