// What the probes share.
#pragma once

#include <cstdint>
#include <ctime>

inline std::int64_t nanoseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

#ifndef STACK_DEPTH
#define STACK_DEPTH 64
#endif
inline constexpr int kStackDepth = STACK_DEPTH;

/// Calls `leaf` as frame number `kStackDepth` of a first thread. Each frame between is another function, as in a real
/// program, so that each has an unwind rule of its own. `main` and the C runtime make the first four.
template <int Depth = 5>
[[gnu::noipa]] void call_deep(void (*leaf)()) {
  if constexpr (Depth + 1 == kStackDepth) {
    leaf();
  } else {
    call_deep<Depth + 1>(leaf);
  }
  asm volatile("");  // No tail call.
}
