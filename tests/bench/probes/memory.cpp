// memory THREADS [wander]: starts threads that each use a little CPU, deep in a stack, and then stay. With `wander`
// they use far more, and are hardly ever on the same stack twice. Prints the process's resident bytes at the end and at
// their peak, and its parent's at their peak.
#include <err.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "tests/bench/probes/probe.h"
#include "tests/targets/work.h"

namespace {

pthread_barrier_t all_have_worked;
bool wanders = false;
constexpr std::uint64_t kEvenStride = 0x9e3779b97f4a7c15;

/// Each bit of `path` picks one of two call sites.
[[gnu::noipa]] void follow(std::uint64_t path, int depth) {
  if (depth == 0) return work(20'000);
  if (path % 2 == 0) {
    follow(path / 2, depth - 1);
    asm volatile("nop");  // Keeps the two calls apart.
  } else {
    follow(path / 2, depth - 1);
    asm volatile("");
  }
}

void* work_and_stay(void* /*unused*/) {
  const std::int64_t cpu = wanders ? 115'000'000'000 : 8'000'000;
  for (std::uint64_t path = 0; nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) < cpu; path += wanders ? kEvenStride : 0) {
    follow(path, wanders ? 76 : kStackDepth);
  }
  pthread_barrier_wait(&all_have_worked);
  for (;;) pause();
}

long bytes_in(const std::string& file, const std::string& key) {
  std::ifstream text(file);
  long kilobytes = 0;
  for (std::string word; text >> word;) {
    if (word == key) text >> kilobytes;
  }
  return kilobytes * 1024;
}

}  // namespace

int main(int argc, char** argv) {
  const unsigned count = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  wanders = argc > 2;
  pthread_barrier_init(&all_have_worked, nullptr, count + 1);
  for (unsigned i = 0; i < count; ++i) {
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, work_and_stay, nullptr) != 0) errx(1, "cannot start a thread");
  }
  pthread_barrier_wait(&all_have_worked);

  std::printf("%ld %ld %ld\n", bytes_in("/proc/self/smaps_rollup", "Rss:"), bytes_in("/proc/self/status", "VmHWM:"),
              bytes_in("/proc/" + std::to_string(getppid()) + "/status", "VmHWM:"));
}
