// Uses the C API, and fails if it notices anything of the helper.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "stacktap/stacktap.hpp"
#include "tests/events/known_split.h"

#define EXPECT(condition) ((condition) ? void() : throw std::logic_error(#condition))

NAMED void handle(std::uint64_t rounds) { work(rounds); }
NAMED void measured() { work(100'000'000); }
NAMED void left_out() { work(100'000'000); }

namespace {

void routes(double seconds) {
  const stacktap::Profiler profiler("interval=1ms,file=routes.stacktap");
  const stacktap_labels checkout = stacktap::labels_with("route", "/checkout");
  std::array<double, 2> spent{};
  std::thread([&] {
    while (spent[0] + spent[1] < seconds) {
      (stacktap::ScopedLabels(checkout), Timed(spent[0], CLOCK_THREAD_CPUTIME_ID), handle(700'000));
      const stacktap::ScopedLabels tenant("tenant", "a");
      (stacktap::ScopedLabels("route", "/search"), Timed(spent[1], CLOCK_THREAD_CPUTIME_ID), handle(300'000));
    }
  }).join();
  tell("checkout", spent[0] / (spent[0] + spent[1]));
}

void life_cycle(double as_subreaper) {
  static volatile std::sig_atomic_t children_ended = 0;
  std::signal(SIGCHLD, [](int) { children_ended = 1; });
  prctl(PR_SET_CHILD_SUBREAPER, as_subreaper != 0 ? 1 : 0);
  const auto descriptors = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  const auto descriptors_before = descriptors();
  for (int round = 0; round < 2; ++round) {
    EXPECT(stacktap_get_status().state == STACKTAP_IDLE);
    stacktap::Profiler profiler;
    measured();
    profiler.pause();
    EXPECT(profiler.status().state == STACKTAP_PAUSED);
    left_out();
    profiler.resume();
    measured();
    EXPECT(profiler.status().state == STACKTAP_RUNNING && profiler.status().samples > 0);
    profiler.dump("dumped.txt", "output=collapsed");
    profiler.stop("stopped.json");
  }
  EXPECT(waitpid(-1, nullptr, WNOHANG) == -1 && errno == ECHILD);
  EXPECT(children_ended == 0 && descriptors() == descriptors_before);
}

void errors(double /*unused*/) {
  stacktap_error error{};
  const auto refused = [&](int result) { EXPECT(result == -1), std::puts(error.message); };
  refused(stacktap_stop(nullptr, &error));
  refused(stacktap_pause(&error));
  refused(stacktap_start("event=nothing", &error));
  refused(stacktap_start("outside", &error));
  refused(stacktap_start("file=/nowhere/out.json", &error));
  EXPECT(stacktap_start(nullptr, nullptr) == 0);
  refused(stacktap_start(nullptr, &error));
  refused(stacktap_dump("out.unknown", nullptr, &error));
  EXPECT(stacktap_stop(nullptr, nullptr) == 0);

  stacktap_labels labels = STACKTAP_NO_LABELS;
  EXPECT(stacktap::labels_with("a", "1", stacktap::labels_with("b", "2")) ==
         stacktap::labels_with("b", "2", stacktap::labels_with("a", "1", stacktap::labels_with("b", "0"))));
  refused(stacktap_labels_with(labels, "key", std::string(300, 'x').c_str(), &labels, &error));
  int result = 0;
  for (int id = 0; result == 0; ++id)
    result = stacktap_labels_with(STACKTAP_NO_LABELS, "id", std::to_string(id).c_str(), &labels, &error);
  refused(result);
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv, {{"routes", routes}, {"life_cycle", life_cycle}, {"errors", errors}});
}
