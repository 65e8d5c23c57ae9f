// Java frames of this process, if it runs a HotSpot JVM. Async-signal-safe. None of it runs, or has its memory touched,
// until a walk meets code that belongs to no module.
#pragma once

#include <atomic>

#include "agent/sample/session.h"
#include "agent/sample/stack_reader.h"
#include "core/runtimes/hotspot/walker.h"
#include "core/unwind/frame_buffer.h"

namespace stacktap::agent {

/// Set once, by `look_for_jvm`.
inline constinit std::atomic<const runtimes::hotspot::Layout*> known_jvm = nullptr;

[[nodiscard]] inline bool is_java_code(Address address) noexcept {
  const auto* jvm = known_jvm.load(std::memory_order_acquire);
  return jvm != nullptr && jvm->has_code_at(address);
}

/// Searches the loaded modules, unless that was done a moment ago. False while another thread is at it.
/// The walk must be counted among the `guessing_walks`.
[[nodiscard]] bool look_for_jvm(const Session& session) noexcept;

/// Adds the frames from `frame` on, which `is_java_code`, and moves it to their native caller.
[[nodiscard]] runtimes::hotspot::WalkResult walk_java(const Session& session, const unwind::Registers& leaf,
                                                      StackReader& stack, unwind::FrameBuffer& frames,
                                                      unwind::Frame& frame, bool interrupted) noexcept;

}  // namespace stacktap::agent
