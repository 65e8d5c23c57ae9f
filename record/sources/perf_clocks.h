// Runs one thread's perf clocks: draws their periods, and rests them while the agent finds that ticks suffice.
#pragma once

#include <random>
#include <span>

#include "core/store/records.h"
#include "record/system/fd.h"

namespace stacktap {

class PerfClocks {
 public:
  struct Setup {
    std::span<const Fd, 2> events;  ///< Opened disabled. The second may be empty.
    store::ThreadSlot& slot;
    std::uint64_t interval;
    std::uint64_t tick;
    std::minstd_rand& random;
  };

  /// Call it often while the events are open. The first call starts them.
  void update(const Setup& setup, std::uint64_t time);
  /// The events have been closed.
  void forget(store::ThreadSlot& slot);

 private:
  enum class State : std::uint8_t { stopped, running, resting };

  void run(const Setup& setup);
  void rest(const Setup& setup, std::uint64_t time);
  [[nodiscard]] bool may_rest_on(const Setup& setup, std::uint64_t time);

  State state_ = State::stopped;
  std::uint32_t ticks_at_draw_ = 0;
  std::uint32_t ticks_until_draw_ = 0;
  std::uint64_t rest_until_ = 0;
  std::uint64_t checked_at_ = 0;
  std::uint32_t ticks_at_check_ = 0;
};

}  // namespace stacktap
