// Puts the calling thread's Python frames among its native ones, as a walk finds those. Async-signal-safe.
#pragma once

#include "agent/sample/python_modules.h"
#include "agent/sample/thread_state.h"
#include "core/runtimes/python/frames.h"
#include "core/unwind/frame_buffer.h"

namespace stacktap::agent {

class PythonFrames {
 public:
  /// Up to 3.10, `idle_evaluators` is how many native frames of the evaluator, from the leaf, run no Python frame.
  PythonFrames(LoadedPython& python, const ThreadState& thread, const Session& session, Address sp,
               unwind::FrameBuffer& frames, unsigned idle_evaluators) noexcept;

  /// Call it before each native frame is added. Only then is it known how far the one before it reaches.
  [[gnu::always_inline]] void reach(Address address, std::uint32_t tag, Address sp) noexcept {
    if (latest_address_ != 0) leave_interpreter_frame(sp);
    latest_address_ = python_.has_frame(address, tag) ? address : 0;
    latest_sp_ = sp;
  }

  /// Adds the frames that the native walk did not get to. Returns whether the stack is whole.
  [[nodiscard]] bool finish(bool rooted) noexcept;

  /// Whether a walk that reached its root had one native frame of the evaluator too many. Then the innermost had not
  /// linked its Python frame yet, or had unlinked it, and each was put one too deep.
  [[nodiscard]] bool has_spare_evaluator() const noexcept { return spare_evaluators_ == 1; }

  [[nodiscard]] std::optional<store::Loss> loss() const noexcept { return chain_ ? chain_->loss() : std::nullopt; }

 private:
  using Place = runtimes::python::Place;

  void start() noexcept;
  void leave_interpreter_frame(Address caller_sp) noexcept;
  void add_run() noexcept;
  [[nodiscard]] store::Id location_of(const Place& place) noexcept;
  [[nodiscard]] store::Id intern(const Place& place) noexcept;

  LoadedPython& python_;
  const Session& session_;
  unwind::FrameBuffer& frames_;
  bool has_own_tls_;
  unsigned idle_evaluators_;
  unsigned spare_evaluators_ = 0;
  Address latest_address_ = 0;  ///< Of the latest native frame, if that is the interpreter's.
  Address latest_sp_ = 0;
  Place hashed_;  ///< The latest whose text was hashed, to these two.
  std::uint64_t file_hash_ = 0;
  std::uint64_t code_hash_ = 0;
  OwnHeap heap_;
  std::optional<runtimes::python::FrameChain<OwnHeap>> chain_;
};

}  // namespace stacktap::agent
