// Long-running programs. Each case takes the seconds of CPU to use, or of time to last.
#include <sys/resource.h>

#include <csignal>
#include <mutex>
#include <random>
#include <thread>

#include "tests/events/known_split.h"

constexpr clockid_t kCpu = CLOCK_PROCESS_CPUTIME_ID;
std::mutex held_mutex;

[[gnu::always_inline]] inline void work_for(double seconds) {
  for (const double end = seconds_on(kCpu) + seconds; seconds_on(kCpu) < end;) work(200'000);
}

NAMED void turn_right(std::uint64_t path, int depth);
NAMED void turn_left(std::uint64_t path, int depth) {
  depth == 0 ? work(50'000) : (path % 2 == 0 ? turn_left : turn_right)(path / 2, depth - 1);
  keep();
}
NAMED void turn_right(std::uint64_t path, int depth) { turn_left(path, depth), keep(); }

NAMED void starting_up(double seconds) {
  for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) work(200'000);
}
NAMED void serving(double seconds) { work_for(seconds); }
NAMED void spike(double seconds) { work_for(seconds); }
NAMED void last_words() { work_for(0.2); }
NAMED void* leaks() {
  void* block = malloc(1U << 20U);
  return keep(block), block;
}
NAMED void* kept_a_while() {
  void* block = malloc(1U << 20U);
  return keep(block), block;
}
NAMED void waits_for_mutex() { held_mutex.lock(), keep(), held_mutex.unlock(); }

namespace {

void ever_new_stacks(double seconds) {
  std::mt19937_64 random(1);
  while (seconds_on(kCpu) < seconds) turn_left(random(), 40);
}

void in_two_phases(double seconds) {
  starting_up(seconds);
  usleep(1'000'000);
  serving(seconds);
}

void quiet_spike_quiet(double seconds) {
  usleep(1'000'000);
  spike(seconds);
  usleep(300'000);
}

void crashing(double /*seconds*/) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  last_words();
  raise(SIGSEGV);
}

/// Blocks and a wait that all outlast several periods.
void long_lived(double seconds) {
  std::array<void*, 20> blocks{};
  for (void*& block : blocks) block = kept_a_while(), leaks();
  double waited = 0;
  held_mutex.lock();
  std::thread waiter([&] {
    const Timed timed(waited);
    waits_for_mutex();
  });
  usleep(static_cast<useconds_t>(seconds * 1e6));
  held_mutex.unlock();
  waiter.join();
  for (void* block : blocks) free(block);
  tell("waited", waited);
}

void everything(double seconds) {
  while (seconds_on(kCpu) < seconds) {
    held_mutex.lock();
    std::thread waiter(waits_for_mutex);
    serving(0.02);
    free(kept_a_while());
    leaks();
    held_mutex.unlock();
    waiter.join();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int status = run_case(argc, argv,
                              {{"ever_new_stacks", ever_new_stacks},
                               {"in_two_phases", in_two_phases},
                               {"quiet_spike_quiet", quiet_spike_quiet},
                               {"crashing", crashing},
                               {"long_lived", long_lived},
                               {"everything", everything}});
  tell("cpu", seconds_on(kCpu));
  return status;
}
