// Programs whose true split is known. Each prints "ready", waits for the file `go` if it is told to, runs, and prints
// lines of "NAME VALUE" that it measured itself.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include "tests/targets/work.h"

#define NAMED extern "C" [[gnu::noipa]]

/// Keeps the call before it from being a tail call, and a value from being optimised away.
template <class T = int>
[[gnu::always_inline]] inline void keep(T value = {}) {
  asm volatile("" : : "g"(value) : "memory");
}

/// Adds the time of its scope, on `clock`, to `sum`.
class Timed {
 public:
  explicit Timed(double& sum, clockid_t clock = CLOCK_MONOTONIC)
      : sum_(sum), clock_(clock), start_(seconds_on(clock)) {}
  ~Timed() { sum_ += seconds_on(clock_) - start_; }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

 private:
  double& sum_;
  clockid_t clock_;
  double start_;
};

inline void tell(const char* name, double value) { std::printf("%s %.9g\n", name, value); }

/// `PROGRAM CASE AMOUNT [wait]`.
inline int run_case(int argc, char** argv, const std::map<std::string, std::function<void(double)>>& cases) {
  if (argc < 3 || !cases.contains(argv[1])) return 2;
  std::puts("ready");
  std::fflush(stdout);
  while (argc > 3 && access("go", F_OK) != 0) usleep(1000);
  cases.at(argv[1])(std::strtod(argv[2], nullptr));
  return 0;
}
