// The one model that every view and format reads: a Run whose locations have names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/run.h"
#include "report/model/snapshot.h"

namespace stacktap::report {

/// Readers refuse a deeper stack.
inline constexpr std::size_t kMaxStackDepth = 65'536;

struct Module {
  ModuleKind kind = ModuleKind::elf;
  std::string path;
  std::string build_id;  ///< Lower-case hex; empty if the module has none.
};

/// A name within a module. Markers are functions of no module.
struct Function {
  std::string name;  ///< Demangled, and any bytes at all: escape it before showing it.
  Index module = kNone;
  bool named = false;  ///< Whether `name` is a symbol's, and not a stand-in such as `module+0x1f00`.
  Marker marker = Marker::none;
};

struct Location {
  Index module = kNone;
  std::uint64_t address = 0;     ///< As in SnapshotLocation, so it does not depend on where the module was loaded.
  std::vector<Index> functions;  ///< Never empty. Innermost first: each is inlined into the next.
};

/// Every Index in a Profile is in range, or kNone where its field allows that.
struct Profile {
  Run run;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Location> locations;
};

/// The last part of the module's path; empty for kNone.
[[nodiscard]] std::string_view module_name(const Profile& profile, Index module);

/// `[truncated]` and the like; empty for `Marker::none` and for a value that is no marker.
[[nodiscard]] std::string_view marker_name(Marker marker);

[[nodiscard]] inline bool measures_time(const Event& event) { return event.unit == "nanoseconds"; }

}  // namespace stacktap::report
