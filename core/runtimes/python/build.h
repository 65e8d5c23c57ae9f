// Recognises CPython in a module. Async-signal-safe.
#pragma once

#include <array>
#include <string_view>

#include "core/runtimes/python/layout.h"
#include "core/unwind/cfi.h"

namespace stacktap::runtimes::python {

using unwind::Address;

/// What every CPython that has extension modules exports. The first is enough to pass over all other modules.
enum Export : std::uint8_t {
  kInitialize,
  kRuntime,
  kVersion,
  kEvaluate,
  kCodeType,
  kStringType,
  kBytesType,
  kSince39,
  kSince310
};
inline constexpr std::array kExportNames{
    "Py_InitializeEx", "_PyRuntime",      "Py_Version", "_PyEval_EvalFrameDefault", "PyCode_Type", "PyUnicode_Type",
    "PyBytes_Type",    "PyFrame_GetBack", "PyGC_Enable"};
/// Each is empty if the module lacks it.
using Exports = std::array<unwind::CodeRange, kExportNames.size()>;

/// One CPython, as a process has loaded it.
struct Build {
  std::uint8_t minor = 0;  ///< Of version 3; 0 for one before 3.9.
  bool is_known = false;   ///< Else only `minor` is set.
  bool is_free_threaded = false;
  Layout layout;
  std::int32_t frame_size = 0;  ///< As far as a walk reads each.
  std::int32_t code_size = 0;
  Address runtime = 0;
  Address code_type = 0;  ///< A program that embeds `libpython` may have moved these three.
  Address string_type = 0;
  Address bytes_type = 0;
  std::array<unwind::CodeRange, 2> evaluator{};  ///< Up to 3.10: the function that runs a frame, and its cold part.
  /// The start of that function, where it publishes a record that it has not filled. No Python frame has begun there.
  unwind::CodeRange prologue{};

  [[nodiscard]] bool evaluates(Address address) const noexcept {
    return evaluator[0].contains(address) || evaluator[1].contains(address);
  }
};

/// `exports` has `kInitialize`. `table` is the module's, and only its read-only and initialised data are needed.
[[nodiscard]] Build describe_build(const Exports& exports, const unwind::UnwindTable& table);

/// For the note about a build that is not known.
[[nodiscard]] std::string_view name_of(const Build& build, std::array<char, 32>& buffer) noexcept;

}  // namespace stacktap::runtimes::python
