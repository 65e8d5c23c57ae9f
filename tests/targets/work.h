// What the target programs share.
#pragma once

#include <cstdint>
#include <ctime>

/// Uses about a nanosecond of CPU a round, inside its caller.
[[gnu::always_inline]] inline void work(std::uint64_t rounds) {
  for (std::uint64_t value = 1; rounds > 0; --rounds) {
    value = value * 0x5851f42d4c957f2d + 1;
    asm volatile("" : "+r"(value));
  }
}

inline double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}
