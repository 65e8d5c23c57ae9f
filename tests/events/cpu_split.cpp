// Ways of using CPU that a sampler tends to get wrong.
#include <fcntl.h>

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <random>
#include <thread>

#include "tests/events/known_split.h"

namespace {

constexpr clockid_t kCpu = CLOCK_THREAD_CPUTIME_ID;
constexpr double kTick = 0.004;

[[gnu::always_inline]] inline void work_until(double time) {
  while (seconds_on(CLOCK_MONOTONIC) < time) work(2000);
}

void sleep_until(double time) {
  const timespec until{static_cast<time_t>(time), static_cast<long>(std::fmod(time, 1) * 1e9)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

double next_tick() { return (std::floor(seconds_on(CLOCK_MONOTONIC) / kTick) + 1) * kTick; }

}  // namespace

NAMED void first_half(double until) { work_until(until); }
NAMED void second_half(double until) { work_until(until); }
NAMED void steady() { work(500'000); }
NAMED void between_ticks(std::uint64_t rounds) { work(rounds); }
NAMED void short_thread() { work(300'000); }
NAMED void masked() { work(1'000'000); }
NAMED void in_kernel(int fd) {
  static std::array<char, 1U << 17U> buffer;
  keep(read(fd, buffer.data(), buffer.size()));
}

namespace {

/// Always running, in two functions that take turns exactly with the tick.
void in_step(double seconds) {
  double first = 0;
  double second = 0;
  while (first + second < seconds) {
    const double end = next_tick();
    (Timed(first, kCpu), first_half(end - kTick / 2));
    (Timed(second, kCpu), second_half(end));
  }
  tell("first_half", first);
  tell("second_half", second);
}

/// Two functions take turns by the thread's own CPU clock.
void loop_on_cpu_clock(double turn, double seconds) {
  double first = 0;
  double second = 0;
  for (double start = seconds_on(kCpu); first + second < seconds; start += turn) {
    (Timed(first, kCpu), first_half(seconds_on(CLOCK_MONOTONIC) + start + turn / 2 - seconds_on(kCpu)));
    (Timed(second, kCpu), second_half(seconds_on(CLOCK_MONOTONIC) + start + turn - seconds_on(kCpu)));
  }
  tell("first_half", first);
  tell("second_half", second);
}

/// As `in_step` is on its own CPU clock, when each tick loses 50 µs to a neighbour.
void nearly_in_step(double seconds) { loop_on_cpu_clock(kTick - 50e-6, seconds); }

/// In step with a clock that was made 4.5% slower than the tick in order to drift.
void off_the_tick(double seconds) { loop_on_cpu_clock(1.045 * kTick, seconds); }

/// Work with no period, for long enough that ticks alone are trusted, and then a loop that they would miscount.
void falling_in_step(double seconds) {
  double before = 0;
  while (before < seconds / 2) Timed(before, kCpu), between_ticks(50'000'000);
  tell("between_ticks", before);
  in_step(seconds / 2);
}

/// One thread wakes at the same point of each tick, and is done before the next. Its work varies, or a turn's CPU
/// time could divide the perf clock's period on some machine.
void dodging(double seconds) {
  double dodged = 0;
  double rest = 0;
  std::minstd_rand random;
  while (dodged + rest < seconds) {
    sleep_until(next_tick() + kTick / 4);
    (Timed(dodged, kCpu), between_ticks(100'000 + random() % 800'000));
    (Timed(rest, kCpu), steady());
  }
  tell("between_ticks", dodged);
  tell("steady", rest);
}

void mixed(double seconds) {
  std::array<double, 4> spent{};
  std::atomic<bool> done = false;
  std::thread blocker([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (; !done; usleep(3000)) Timed(spent[0], kCpu), masked();
  });
  const int random = open("/dev/urandom", O_RDONLY);
  while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < seconds) {
    (Timed(spent[1], kCpu), steady());
    (Timed(spent[2], kCpu), in_kernel(random));
    std::thread([&] { Timed(spent[3], kCpu), short_thread(); }).join();
  }
  done = true;
  blocker.join();
  tell("masked", spent[0]);
  tell("steady", spent[1]);
  tell("in_kernel", spent[2]);
  tell("short_thread", spent[3]);
}

}  // namespace

int main(int argc, char** argv) {
  const int status = run_case(argc, argv,
                              {{"in_step", in_step},
                               {"nearly_in_step", nearly_in_step},
                               {"off_the_tick", off_the_tick},
                               {"falling_in_step", falling_in_step},
                               {"dodging", dodging},
                               {"mixed", mixed}});
  tell("cpu", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
  return status;
}
