// A profile as the recorder takes it: addresses, and no names yet.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/language.h"
#include "report/model/run.h"

namespace stacktap::report {

enum class ModuleKind : std::uint8_t {
  elf,        ///< A file, or the vDSO.
  generated,  ///< Code of one process that belongs to no file.
};

inline constexpr std::string_view kVdsoPath = "[vdso]";
/// A snapshot has the low bits of its addresses. A profile has them from the start of the kernel's code.
inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";

struct SnapshotModule {
  ModuleKind kind = ModuleKind::elf;
  std::string path;      ///< As the target sees it; `[vdso]` or `[jit]` if there is no file.
  std::string build_id;  ///< Lower-case hex; empty if the module has none.
  /// The ELF image, or the `perf-PID.map` of generated code; -1 if there is none. The recorder owns it.
  int fd = -1;
  std::int64_t modified = 0;  ///< The file's date, in seconds since the Unix epoch; 0 if unknown.
  std::string root;           ///< Leads to the target's `/`; empty if that is the recorder's.
};

/// A frame that stands for something other than code.
enum class Marker : std::uint8_t {
  none,
  truncated,       ///< Root of a stack whose walk ended early.
  frames_omitted,  ///< Between the two kept ends of a very deep stack.
  table_full,      ///< Leaf that replaces the frames for which there was no room.
  unsampled,       ///< A whole stack: weight that no sample covers.
  signal_blocked,  ///< A whole stack: weight of threads that could not take the sampling signal.
  no_access,       ///< A whole stack: a sleeping thread whose memory could not be read.
  kernel,          ///< A root: time in the kernel for which there is no stack of the user's.
};

/// A function that has no native address, as its runtime names it.
struct NamedFunction {
  Language language{};
  Origin origin = Origin::unknown;
  std::string name;
  std::string file;              ///< May be empty.
  std::uint32_t first_line = 0;  ///< 0 if unknown.
};

struct SnapshotLocation {
  Marker marker = Marker::none;
  Index module = kNone;
  /// The ELF file's own virtual address; the process's address in generated code. A caller's address is its return
  /// address less one, so it lies inside the call.
  std::uint64_t address = 0;

  // In place of a module and an address.
  Index function = kNone;  ///< In `Snapshot::functions`.
  std::uint32_t line = 0;
  bool inlined = false;  ///< Into its caller.
};

/// A set of labels whose first value is to become the name of the variable at an address.
struct NamedData {
  Index labels = kNone;
  Index module = kNone;
  std::uint64_t address = 0;
};

struct Snapshot {
  Run run;
  std::vector<SnapshotModule> modules;
  std::vector<SnapshotLocation> locations;
  std::vector<NamedData> data;
  std::vector<NamedFunction> functions;
};

}  // namespace stacktap::report
