// Programs that do known things at known times.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>
#include <vector>

#include "tests/events/known_split.h"

[[gnu::always_inline]] inline void work_for(double seconds) {
  for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) work(100'000);
}

NAMED void phase_one(double seconds) { work_for(seconds); }
NAMED void phase_two(double seconds) { work_for(seconds); }
NAMED void phase_three(double seconds) { work_for(seconds); }
NAMED void sudden_burst() { work_for(0.3); }
NAMED void parse(std::uint64_t rounds) { work(rounds); }
NAMED void plan(std::uint64_t rounds) { work(rounds); }
NAMED void fetch(std::uint64_t rounds) { work(rounds); }
NAMED void render(std::uint64_t rounds) { work(rounds); }
NAMED void reply(std::uint64_t rounds) { work(rounds); }

namespace {

void serve_one(double fetch_cost) {
  constexpr double kRounds = 100'000;
  parse(kRounds), plan(kRounds), fetch(static_cast<std::uint64_t>(fetch_cost * kRounds)), render(kRounds),
      reply(kRounds);
}

void steady(double seconds) {
  for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) serve_one(1);
}

void requests(double fetch_cost) {
  for (int request = 0; request < 15'000; ++request) serve_one(fetch_cost);
}

void phases(double seconds) { phase_one(seconds), phase_two(seconds), phase_three(seconds); }

void burst(double seconds) { steady(0.6 * seconds), sudden_burst(), steady(0.4 * seconds); }

/// Four threads on one CPU.
void crowd(double seconds) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (const char* name : {"=1+1", "a,\"b\"", "third", "fourth"}) {
    threads.emplace_back([=] { pthread_setname_np(pthread_self(), name), phase_one(seconds); });
  }
}

void counted(double rounds) {
  constexpr std::size_t kSize = std::size_t{64} * 4096;
  const int sink = open("/dev/null", O_WRONLY);
  for (int round = 0; round < rounds; ++round) {
    auto* pages = static_cast<char*>(mmap(nullptr, kSize, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (std::size_t offset = 0; offset < kSize; offset += 4096) pages[offset] = 1;
    keep(write(sink, pages, kSize));
    munmap(pages, kSize);
    usleep(200);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  tell("switches", static_cast<double>(usage.ru_nvcsw + usage.ru_nivcsw));
  tell("faults", static_cast<double>(usage.ru_minflt + usage.ru_majflt));
  std::ifstream io("/proc/self/io");
  std::string name;
  std::array<double, 2> bytes{};
  io >> name >> bytes[0] >> name >> bytes[1];
  tell("io_bytes", bytes[0] + bytes[1]);
}

void brief_children(double status) {
  if (fork() == 0) _exit(static_cast<int>(status));
  wait(nullptr);
  if (fork() == 0) raise(SIGKILL);
  wait(nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"steady", steady},
                   {"requests", requests},
                   {"phases", phases},
                   {"burst", burst},
                   {"crowd", crowd},
                   {"counted", counted},
                   {"brief_children", brief_children}});
}
