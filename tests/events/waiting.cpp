// Ways of waiting.
#include <alloca.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "tests/events/known_split.h"

std::mutex busy_mutex;
std::shared_mutex table_lock;
sem_t tokens;

NAMED void computes() { work(3'000'000); }
NAMED void sleeps() { keep(usleep(9000)); }
NAMED void polls() { keep(poll(nullptr, 0, 5)); }

/// It has a frame pointer however it is built, and what lies under that is littered with old return addresses.
NAMED void sleeps_under_alloca(std::size_t size) {
  keep(alloca(size));
  keep(usleep(4000));
}
NAMED void litters(int depth) {
  keep(alloca(64));
  if (depth > 0) litters(depth - 1);
  keep();
}
NAMED void waits_for_work(std::latch& work_came) { work_came.wait(), keep(); }
NAMED void waits_for_mutex() { busy_mutex.lock(), keep(); }
NAMED void waits_to_read() { table_lock.lock_shared(), keep(); }
NAMED void waits_for_token() { keep(sem_wait(&tokens)); }
NAMED void is_cancelled() { keep(sem_wait(&tokens)); }
NAMED void jumps_out() { keep(sem_wait(&tokens)); }
NAMED void jumps_within_handler() { keep(sem_wait(&tokens)); }
NAMED void switches() { keep(usleep(100)); }

namespace {

/// Runs `body` beside `count` threads that do nothing.
void beside_idle_threads(int count, const std::function<void()>& body) {
  std::latch work_came(1);
  std::vector<std::jthread> idle;
  idle.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) idle.emplace_back(waits_for_work, std::ref(work_came));
  body();
  work_came.count_down();
}

void phases(double seconds) {
  std::array<double, 4> spent{};
  beside_idle_threads(2, [&] {
    for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) {
      (Timed(spent[0]), computes());
      (Timed(spent[1]), sleeps());
      (Timed(spent[2]), polls());
      litters(20);
      (Timed(spent[3]), sleeps_under_alloca(2000));
    }
  });
  tell("computes", spent[0]);
  tell("sleeps", spent[1]);
  tell("polls", spent[2]);
  tell("sleeps_under_alloca", spent[3]);
}

void naps(double count) {
  constexpr double kNap = 50e-6;
  const int epoll = epoll_create1(0);
  int interrupted = 0;
  for (int i = 0; i < count; ++i) {
    work(20'000);
    const timespec span{0, static_cast<long>(kNap * 1e9)};
    epoll_event event{};
    double slept = 0;
    const int result =
        (Timed(slept), i % 2 == 0 ? nanosleep(&span, nullptr) : epoll_pwait2(epoll, &event, 1, &span, nullptr));
    interrupted += result != 0 || slept < kNap * 0.99 ? 1 : 0;
  }
  tell("interrupted", interrupted);
}

/// Another thread holds each lock in turn for a known time, and this one times its own waits.
void locks(double rounds) {
  std::array<double, 3> waited{};
  sem_init(&tokens, 0, 0);
  const auto contend = [](double& sum, useconds_t hold, auto take, auto give, auto wait) {
    std::atomic<bool> held = false;
    const std::jthread holder([&] { take(), held = true, usleep(hold), give(); });
    while (!held) usleep(50);
    (Timed(sum), wait());
  };
  for (int i = 0; i < rounds; ++i) {
    contend(
        waited[0], 6000, [] { busy_mutex.lock(); }, [] { busy_mutex.unlock(); }, waits_for_mutex);
    busy_mutex.unlock();
    contend(
        waited[1], 3000, [] { table_lock.lock(); }, [] { table_lock.unlock(); }, waits_to_read);
    table_lock.unlock_shared();
    contend(
        waited[2], 1500, [] {}, [] { sem_post(&tokens); }, waits_for_token);
  }
  tell("waits_for_mutex", waited[0]);
  tell("waits_to_read", waited[1]);
  tell("waits_for_token", waited[2]);
}

/// A wait that outlasts the profile.
void stuck(double seconds) {
  busy_mutex.lock();
  std::thread(waits_for_mutex).detach();
  usleep(static_cast<useconds_t>(seconds * 1e6));
  tell("waits_for_mutex", seconds);
}

/// Leaves waits of `seconds` each in three ways, and then lives on for twice as long.
void left_waits(double seconds) {
  static std::array<double, 3> waited{};
  static sigjmp_buf landing;
  static useconds_t span;
  span = static_cast<useconds_t>(seconds * 1e6);
  sem_init(&tokens, 0, 0);

  std::thread victim([] {
    const struct Lingers {
      ~Lingers() { usleep(span); }
    } lingers;
    (Timed(waited[0]), is_cancelled());
  });
  usleep(span);
  pthread_cancel(victim.native_handle());
  victim.join();

  signal(SIGALRM, [](int) {
    if (sigsetjmp(landing, 0) == 0) siglongjmp(landing, 1);
    signal(SIGALRM, [](int) { sem_post(&tokens); });
    ualarm(span / 2, 0);
  });
  ualarm(span / 2, 0);
  (Timed(waited[1]), jumps_within_handler());

  signal(SIGALRM, [](int) { siglongjmp(landing, 1); });
  waited[2] = -seconds_on(CLOCK_MONOTONIC);
  if (sigsetjmp(landing, 1) == 0) ualarm(span, 0), jumps_out();
  waited[2] += seconds_on(CLOCK_MONOTONIC);
  usleep(2 * span);
  tell("is_cancelled", waited[0]);
  tell("jumps_within_handler", waited[1]);
  tell("jumps_out", waited[2]);
}

void killed(double seconds) {
  stuck(seconds);
  std::fflush(stdout);
  raise(SIGKILL);
}

void context_switches(double count) {
  for (int i = 0; i < count; ++i) switches();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  tell("switches", static_cast<double>(usage.ru_nvcsw + usage.ru_nivcsw));
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"phases", phases},
                   {"naps", naps},
                   {"locks", locks},
                   {"stuck", stuck},
                   {"left_waits", left_waits},
                   {"killed", killed},
                   {"switches", context_switches}});
}
