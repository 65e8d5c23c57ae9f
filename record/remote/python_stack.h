// A thread's Python frames, as read from outside, and how they go among its native ones.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/runtimes/python/build.h"
#include "core/store/records.h"
#include "report/model/snapshot.h"

namespace stacktap {

struct RemoteStack;
class RemoteMemory;

struct PythonStack {
  struct Frame {
    std::shared_ptr<const report::NamedFunction> function;
    std::uint32_t line = 0;
  };
  /// As in `runtimes::python::FrameChain`.
  struct Run {
    unwind::Address anchor = 0;
    std::vector<Frame> frames;
  };

  std::vector<Run> runs;  ///< Leaf first, as are their frames.
  std::optional<store::Loss> loss;
  bool is_whole = true;

  /// For handing it to another process of the helper's.
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static PythonStack decode(std::string_view bytes);
};

/// For two stacks of one moment.
void merge_python(const runtimes::python::Build& build, const PythonStack& python, RemoteStack& stack);

/// Says whether Python frames that were read some time after a sample may stand for those that it had. `is_unmoved` if
/// the thread's native calls are all still in place.
using LateFrames = std::function<bool(bool is_unmoved)>;

/// Only a sample of CPU time can stand for a later moment. Any other needs the same native calls, and to be this fresh.
inline constexpr std::uint64_t kFreshSample = 3'000'000;

/// For Python frames that were read after the thread had run on. Native frames that `live`, its memory, no longer shows
/// are left out. If the Python frames are not accepted, they are left out instead.
void merge_late_python(const runtimes::python::Build& build, const PythonStack& python, RemoteStack& stack,
                       RemoteMemory& live, const LateFrames& accepts);

}  // namespace stacktap
