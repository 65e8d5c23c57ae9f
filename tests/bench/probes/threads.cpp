// threads COUNT: starts threads that each use 25 ms of CPU, deep in a stack, and then stay.
// Prints the process's resident bytes once all have done so.
#include <err.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "tests/bench/probes/probe.h"

namespace {

pthread_barrier_t all_have_worked;

void work_and_stay() {
  constexpr std::int64_t kCpu = 25'000'000;
  while (nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) < kCpu) continue;
  pthread_barrier_wait(&all_have_worked);
  for (;;) pause();
}

void* thread_main(void* /*unused*/) {
  call_deep(work_and_stay);
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  const unsigned count = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  pthread_barrier_init(&all_have_worked, nullptr, count + 1);
  for (unsigned i = 0; i < count; ++i) {
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, thread_main, nullptr) != 0) errx(1, "cannot start a thread");
  }
  pthread_barrier_wait(&all_have_worked);

  std::ifstream memory("/proc/self/smaps_rollup");
  long kilobytes = 0;
  for (std::string word; memory >> word;) {
    if (word == "Rss:") memory >> kilobytes;
  }
  std::printf("%ld\n", kilobytes * 1024);
}
