#include "record/sources/perf_clocks.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <utility>

#include "record/system/clock_periods.h"

namespace stacktap {
namespace {

/// New periods end a chance resonance, but the kernel then starts each clock afresh, which loses a sample's time. And
/// one long stretch of a period spreads samples over a loop more evenly than many short ones. So draws are rare, and
/// are counted in the thread's own ticks, of which a thread that seldom runs has few.
constexpr std::uint32_t kFewestTicksPerDraw = 512;
constexpr std::uint32_t kMostTicksPerDraw = 16 * 1024;

/// A rest is one to two times this long, so that the clocks run for about one tick in 13.
constexpr std::uint64_t kShortestRestInTicks = 2048;
/// A rest ends if the thread misses an eighth of this many ticks. It may have begun to sleep in step with them.
constexpr std::uint64_t kTicksPerPaceCheck = 64;

}  // namespace

void PerfClocks::update(const Setup& setup, std::uint64_t time) {
  switch (state_) {
    case State::stopped:
      return run(setup);
    case State::running:
      if (setup.slot.ticks_suffice != 0 && setup.interval >= setup.tick) return rest(setup, time);
      if (setup.slot.ticks - ticks_at_draw_ >= ticks_until_draw_) run(setup);
      return;
    case State::resting:
      if (!may_rest_on(setup, time)) run(setup);
      return;
  }
}

void PerfClocks::forget(store::ThreadSlot& slot) {
  slot.perf_period = 0;
  slot.ticks_suffice = 0;
  state_ = State::stopped;
}

void PerfClocks::run(const Setup& setup) {
  const bool has_two = static_cast<bool>(setup.events[1]);
  std::array<std::uint64_t, 2> periods = draw_two_periods(setup.interval, setup.random);
  if (!has_two) periods[0] = draw_period(setup.interval, setup.random);
  setup.slot.ticks_suffice = 0;
  setup.slot.perf_period = has_two ? setup.interval : periods[0];
  for (std::size_t clock = 0; clock < periods.size() && setup.events[clock]; ++clock) {
    ioctl(setup.events[clock].get(), PERF_EVENT_IOC_PERIOD, &periods[clock]);
    ioctl(setup.events[clock].get(), PERF_EVENT_IOC_ENABLE, 0);
  }
  ticks_at_draw_ = setup.slot.ticks;
  ticks_until_draw_ = std::clamp(2 * ticks_until_draw_, kFewestTicksPerDraw, kMostTicksPerDraw);
  state_ = State::running;
}

void PerfClocks::rest(const Setup& setup, std::uint64_t time) {
  for (const Fd& event : setup.events) {
    if (event) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
  setup.slot.perf_period = 0;
  rest_until_ = time + (kShortestRestInTicks + setup.random() % kShortestRestInTicks) * setup.tick;
  checked_at_ = time;
  ticks_at_check_ = setup.slot.ticks;
  state_ = State::resting;
}

bool PerfClocks::may_rest_on(const Setup& setup, std::uint64_t time) {
  if (time >= rest_until_ || setup.slot.ticks_suffice == 0) return false;
  const std::uint64_t due = (time - checked_at_) / setup.tick;
  if (due < kTicksPerPaceCheck) return true;
  checked_at_ = time;
  const std::uint32_t ticks = setup.slot.ticks;
  return ticks - std::exchange(ticks_at_check_, ticks) >= due - due / 8;
}

}  // namespace stacktap
