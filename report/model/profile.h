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

/// A part of a file that is loaded to be run.
struct CodeSegment {
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Whose instructions a module has, which need not be the reader's own.
enum class Architecture : std::uint8_t { x86_64, aarch64 };

struct Module {
  ModuleKind kind = ModuleKind::elf;
  std::string path;
  std::string build_id;           ///< Lower-case hex; empty if the module has none.
  std::int64_t modified = 0;      ///< The file's date, in seconds since the Unix epoch; 0 if unknown.
  std::vector<CodeSegment> code;  ///< Only in a profile with traces.
  Architecture architecture = Architecture::x86_64;
};

struct SourceLine {
  Index file = kNone;
  std::uint32_t number = 0;  ///< 0 if unknown.

  auto operator<=>(const SourceLine&) const = default;
};

/// Values of `Function::language`.
inline constexpr std::string_view kGoLanguage = "go";
inline constexpr std::string_view kKernelLanguage = "kernel";
inline constexpr std::string_view kPythonLanguage = "python";
inline constexpr std::string_view kJavaLanguage = "java";

/// A name within a module. Markers are functions of no module.
struct Function {
  std::string name;  ///< Demangled, and any bytes at all: escape it before showing it.
  Index module = kNone;
  bool named = false;  ///< Whether `name` is a symbol's, and not a stand-in such as `module+0x1f00`.
  Marker marker = Marker::none;
  SourceLine declared;
  bool own = false;      ///< Whether it is the user's own code. Each report works that out anew, so it is not saved.
  std::string language;  ///< Empty for native code.
  Origin origin = Origin::unknown;
};

inline constexpr std::uint64_t kNoOffset = UINT64_MAX;

struct Location {
  Index module = kNone;
  std::uint64_t address = 0;         ///< As in SnapshotLocation, so it does not depend on where the module was loaded.
  std::vector<Index> functions;      ///< Never empty. Innermost first: each is inlined into the next.
  std::vector<SourceLine> lines;     ///< Empty, or one for each function: where in it this location is.
  std::string instruction;           ///< Its bytes; empty if unknown.
  bool spins = false;                ///< Whether a sample here was taken in an instruction that waits for a lock.
  std::uint64_t offset = kNoOffset;  ///< Of a traced instruction, in its outermost function.
};

/// Every Index in a Profile is in range, or kNone where its field allows that.
struct Profile {
  Run run;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<std::string> files;  ///< Source paths, as the debug data has them.
  bool has_file_offsets = false;   ///< In place of addresses: its branch stacks were just imported. It is not saved.
};

/// Where in its function the location's frame is, counted from the innermost.
[[nodiscard]] inline SourceLine line_of(const Location& location, std::size_t frame) {
  return location.lines.empty() ? SourceLine() : location.lines[frame];
}

[[nodiscard]] inline std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// The last part of the module's path; empty for kNone.
[[nodiscard]] std::string_view module_name(const Profile& profile, Index module);

/// `[truncated]` and the like; empty for `Marker::none` and for a value that is no marker.
[[nodiscard]] std::string_view marker_name(Marker marker);

[[nodiscard]] inline bool measures_time(const Event& event) { return event.unit == "nanoseconds"; }

[[nodiscard]] inline Architecture architecture_of(const Profile& profile, Index module) {
  return module != kNone ? profile.modules[module].architecture : Architecture::x86_64;
}

}  // namespace stacktap::report
