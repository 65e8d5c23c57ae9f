// bench_events LOOP: prints the nanoseconds that one round of a loop takes, in the median of many short batches.
// bench_events idle THREADS SECONDS: prints the CPU nanoseconds of this process and its parent, for SECONDS twice.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/targets/work.h"

namespace {

std::mutex mutex;

template <class Round>
double median_round(int threads, int batches, int rounds, Round round) {
  std::vector<double> times;
  for (int batch = 0; batch < batches; ++batch) {
    const double start = seconds_on(CLOCK_MONOTONIC);
    {
      std::vector<std::jthread> running;
      running.reserve(static_cast<std::size_t>(threads));
      for (int i = 0; i < threads; ++i) {
        running.emplace_back([&] {
          for (int count = 0; count < rounds; ++count) round();
        });
      }
    }
    times.push_back((seconds_on(CLOCK_MONOTONIC) - start) * 1e9 / rounds / threads);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void allocate_and_free() {
  void* block = std::malloc(64);
  asm volatile("" : : "r"(block) : "memory");
  std::free(block);
}

void lock_and_unlock() { const std::lock_guard held(mutex); }

void hold_briefly() {
  {
    const std::lock_guard held(mutex);
    work(50);
  }
  work(100);
}

/// The first thread sleeps in short naps, so that the recorder cannot pass over the process as wholly idle.
void idle(int threads, double seconds) {
  std::latch end(1);
  clockid_t parent = 0;
  clock_getcpuclockid(getppid(), &parent);
  std::vector<std::jthread> sleepers;
  sleepers.reserve(static_cast<std::size_t>(threads));
  for (int i = 0; i < threads; ++i) sleepers.emplace_back([&] { end.wait(); });
  const auto others = [] { return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID); };
  sleep(1);
  for (int round = 0; round < 2; ++round) {
    const double recorder_before = seconds_on(parent);
    const double others_before = others();
    for (const double until = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < until;) usleep(2000);
    std::printf("%.0f %.0f ", std::max(others() - others_before, 0.0) * 1e9,
                (seconds_on(parent) - recorder_before) * 1e9);
  }
  end.count_down();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string loop = argc > 1 ? argv[1] : "";
  if (loop == "malloc") std::printf("%f\n", median_round(1, 21, 1'000'000, [] { allocate_and_free(); }));
  if (loop == "uncontended") std::printf("%f\n", median_round(1, 21, 1'000'000, [] { lock_and_unlock(); }));
  if (loop == "contended") std::printf("%f\n", median_round(4, 9, 50'000, [] { hold_briefly(); }));
  if (loop == "thread") std::printf("%f\n", median_round(1, 21, 500, [] { std::thread([] {}).join(); }));
  if (loop == "idle" && argc > 3) idle(std::stoi(argv[2]), std::stod(argv[3]));
}
