// stops OTHERS: a target to attach to. One thread spins on the clock, named "ready", and OTHERS threads sleep.
// On SIGTERM it prints the nanoseconds that the spinning thread lost to stops, and how many threads were stopped.
// None of them gives up the CPU by itself, so a voluntary context switch means a stop.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "tests/bench/probes/probe.h"

namespace {

volatile std::sig_atomic_t ended = 0;

long own_switches() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

long switches_of(pid_t tid) {
  std::ifstream status("/proc/self/task/" + std::to_string(tid) + "/status");
  long switches = 0;
  for (std::string word; status >> word;) {
    if (word == "voluntary_ctxt_switches:") status >> switches;
  }
  return switches;
}

struct Sleeper {
  std::atomic<pid_t> tid = 0;
  std::atomic<long> switches = 0;  ///< Counts the one by which it falls asleep.
};

void sleep_for_ever(Sleeper* sleeper) {
  sleeper->tid = gettid();
  sleeper->switches = own_switches() + 1;
  for (;;) pause();
}

std::int64_t spin_until_ended() {
  constexpr std::int64_t kShortestStop = 5000;
  std::int64_t lost = 0;
  long switches = own_switches();
  std::int64_t last = nanoseconds_on(CLOCK_MONOTONIC);
  prctl(PR_SET_NAME, "ready");  // Printing it might sleep.
  while (ended == 0) {
    const std::int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
    if (now - last >= kShortestStop) {
      const long latest = own_switches();
      if (latest != switches) lost += now - last;
      switches = latest;
    }
    last = now;
  }
  return lost;
}

}  // namespace

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Under Yama, the helper is no ancestor.
  static_cast<void>(signal(SIGTERM, [](int) { ended = 1; }));
  std::vector<Sleeper> sleepers(argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0);
  for (Sleeper& sleeper : sleepers) {
    std::thread(sleep_for_ever, &sleeper).detach();
    while (sleeper.switches == 0) std::this_thread::yield();
  }
  const std::int64_t lost = spin_until_ended();
  int stopped = lost > 0 ? 1 : 0;
  for (const Sleeper& sleeper : sleepers) stopped += switches_of(sleeper.tid) > sleeper.switches ? 1 : 0;
  std::printf("%ld %d\n", lost, stopped);
}
