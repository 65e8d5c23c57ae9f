// signals [sigprof]: makes a profiler's CPU timer and one with an empty handler expire by turns, deep in a stack.
// Prints the nanoseconds that a signal from each takes, and how many each has sent. No interrupt is involved.
// The profiler's timer is the process's first. For a profiler that samples on SIGPROF, this program makes that one.
#include <err.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <string>

#include "tests/bench/probes/probe.h"

namespace {

constexpr int kBatches = 200;
constexpr int kSignals = 50;

int make_timer(int signal) {
  sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  int timer = 0;
  if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) err(1, "timer_create");
  return timer;
}

[[gnu::always_inline]] inline std::int64_t time_signals(int timer) {
  const itimerspec in_the_past{.it_value = {.tv_nsec = 1}};
  const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
  for (int i = 0; i < kSignals; ++i) {
    if (syscall(SYS_timer_settime, timer, TIMER_ABSTIME, &in_the_past, nullptr) != 0) err(1, "timer_settime");
  }
  return (nanoseconds_on(CLOCK_MONOTONIC) - start) / kSignals;
}

[[gnu::always_inline]] inline void measure(int profilers_timer) {
  if (signal(SIGUSR1, [](int) {}) == SIG_ERR) err(1, "signal");
  const int empty_timer = make_timer(SIGUSR1);
  std::int64_t sample = INT64_MAX;
  std::int64_t empty = INT64_MAX;
  for (int batch = 0; batch < kBatches; ++batch) {
    sample = std::min(sample, time_signals(profilers_timer));
    empty = std::min(empty, time_signals(empty_timer));
  }
  std::printf("%ld %ld %d\n", sample, empty, kBatches * kSignals);
}

void measure_first_timer() { measure(0); }

}  // namespace

/// Built as a library, it is the leaf of Deep.java. A JVM's threads each have a timer.
extern "C" void Java_Deep_measure() {
  std::ifstream timers("/proc/self/timers");
  int timer = -1;
  for (std::string word; timers >> word && word != "signal/tid." + std::to_string(gettid());) {
    if (word == "ID:") timers >> timer;
  }
  if (!timers) errx(1, "this thread has no timer");
  measure(timer);
  std::fflush(stdout);
}

int main(int argc, char** /*argv*/) {
  if (argc > 1) make_timer(SIGPROF);
  call_deep(measure_first_timer);
  return 0;
}
