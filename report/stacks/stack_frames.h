// A stack as a list of frames.
#pragma once

#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

struct StackFrame {
  Index function;
  SourceLine line;
  bool is_inlined;

  auto operator<=>(const StackFrame&) const = default;
};

/// Leaf first.
[[nodiscard]] inline std::vector<StackFrame> frames_of(const Profile& profile, Index stack) {
  std::vector<StackFrame> frames;
  for (; stack != kNone; stack = profile.run.stacks[stack].parent) {
    const Location& location = profile.locations[profile.run.stacks[stack].location];
    for (std::size_t frame = 0; frame < location.functions.size(); ++frame)
      frames.push_back({location.functions[frame], line_of(location, frame), frame + 1 < location.functions.size()});
  }
  return frames;
}

}  // namespace stacktap::report
