// Programs of which the recorder has something to say beside their samples.
#include <fcntl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/events/known_split.h"

NAMED void naps(double seconds) { usleep(static_cast<useconds_t>(seconds * 1e6)), keep(); }
NAMED void never_gets_lock(std::mutex* mutex) { mutex->lock(), keep(); }
NAMED void allocates(double blocks) {
  for (int count = 0; count < blocks; ++count) {
    void* block = malloc(1000);
    keep(block), free(block);
  }
}

namespace {

void computes(double seconds) {
  for (const double end = seconds_on(CLOCK_PROCESS_CPUTIME_ID) + seconds; seconds_on(CLOCK_PROCESS_CPUTIME_ID) < end;)
    work(1'000'000);
}

void reads_zeroes(double seconds) {
  static std::array<char, 1U << 20U> buffer;
  const int zeroes = open("/dev/zero", O_RDONLY);
  while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < seconds) keep(read(zeroes, buffer.data(), buffer.size()));
  computes(seconds / 3);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  tell("system", static_cast<double>(usage.ru_stime.tv_sec) + static_cast<double>(usage.ru_stime.tv_usec) / 1e6);
  tell("user", static_cast<double>(usage.ru_utime.tv_sec) + static_cast<double>(usage.ru_utime.tv_usec) / 1e6);
}

void killed_in_wait(double seconds) {
  std::mutex mutex;
  mutex.lock();
  std::thread(never_gets_lock, &mutex).detach();
  naps(seconds);
  raise(SIGKILL);
}

void allocates_in_threads(double blocks) {
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) thread = std::jthread(allocates, blocks);
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"naps", naps},
                   {"computes", computes},
                   {"reads_zeroes", reads_zeroes},
                   {"killed_in_wait", killed_in_wait},
                   {"allocates_in_threads", allocates_in_threads}});
}
