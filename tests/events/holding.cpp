// Ways of holding a lock that others wait for. Each tells the seconds of waiting that its holders caused.
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/events/known_split.h"

namespace {

double now() { return seconds_on(CLOCK_MONOTONIC); }

struct Span {
  double start;
  double end;
};
using Spans = std::vector<Span>;

/// Under `shared_table`.
Spans waits;
Spans slow_holds;
Spans quick_holds;

}  // namespace

std::mutex shared_table;

[[gnu::always_inline]] inline void hold_table(Spans& holds, useconds_t length) {
  const double asked = now();
  const std::lock_guard held(shared_table);
  waits.push_back({asked, now()});
  usleep(length);
  holds.push_back({waits.back().end, now()});
}
NAMED void slow_holder() { hold_table(slow_holds, 3000); }
NAMED void quick_holder() { hold_table(quick_holds, 100); }

namespace {

double waiting_during(const Spans& holds) {
  double sum = 0;
  for (const Span& wait : waits) {
    auto hold = std::ranges::lower_bound(holds, wait.start, {}, &Span::end);
    for (; hold != holds.end() && hold->start < wait.end; ++hold)
      sum += std::min(hold->end, wait.end) - std::max(hold->start, wait.start);
  }
  return sum;
}

void slow_and_quick(double rounds) {
  constexpr int kQuickThreads = 6;
  {
    std::vector<std::jthread> quick;
    quick.reserve(kQuickThreads);
    for (int i = 0; i < kQuickThreads; ++i) {
      quick.emplace_back([](const std::stop_token& stop) {
        while (!stop.stop_requested()) quick_holder(), usleep(1500);
      });
    }
    for (int round = 0; round < rounds; ++round) slow_holder(), usleep(3000);
  }
  tell("slow_holder", waiting_during(slow_holds));
  tell("quick_holder", waiting_during(quick_holds));
}

/// The one thread that waits in each of the scenes below.
class Waiter {
 public:
  /// Returns once it has waited in `wait` for a while. The caller is to release the lock at once.
  void start(const char* holder, void (*wait)()) {
    std::atomic<pid_t> tid = 0;
    thread_ = std::thread([&, wait] {
      since_ = now();
      tid = gettid();
      wait();
    });
    for (std::string state; state != "S"; usleep(200))
      std::ifstream("/proc/self/task/" + std::to_string(tid) + "/stat") >> state >> state >> state;
    usleep(40'000);
    caused[holder] += now() - since_;
  }
  void join() { thread_.join(); }

  std::map<std::string, double> caused;

 private:
  std::thread thread_;
  std::atomic<double> since_ = 0;
} waiter;

pthread_mutex_t mutex;
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
sem_t tokens;

void set_up(int type, int robustness = PTHREAD_MUTEX_STALLED, int protocol = PTHREAD_PRIO_NONE) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  pthread_mutex_init(&mutex, &attributes);
}

void wait_for_mutex() { pthread_mutex_lock(&mutex), pthread_cond_signal(&condition), pthread_mutex_unlock(&mutex); }
void wait_to_read() { pthread_rwlock_rdlock(&table), pthread_rwlock_unlock(&table); }
void wait_to_write() { pthread_rwlock_wrlock(&table), pthread_rwlock_unlock(&table); }
void wait_for_token() { sem_wait(&tokens); }

}  // namespace

// Nearly all of these end in a tail call, which leaves no frame of theirs.
#define HOLDS_MUTEX(name)                \
  NAMED void name() {                    \
    pthread_mutex_lock(&mutex);          \
    waiter.start(#name, wait_for_mutex); \
    pthread_mutex_unlock(&mutex);        \
  }
HOLDS_MUTEX(holds_plain)
HOLDS_MUTEX(holds_through_pointer)
HOLDS_MUTEX(holds_robust)
HOLDS_MUTEX(holds_with_priority)

NAMED void app_mutex_lock() { keep(pthread_mutex_lock(&mutex)); }
NAMED void app_mutex_unlock() { keep(pthread_mutex_unlock(&mutex)); }
NAMED void holds_through_wrappers() {
  app_mutex_lock();
  waiter.start(__func__, wait_for_mutex);
  app_mutex_unlock();
  keep();
}

NAMED void locks_again() { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex), keep(); }
NAMED void holds_recursive() {
  pthread_mutex_lock(&mutex);
  waiter.start(__func__, wait_for_mutex);
  locks_again();
  pthread_mutex_unlock(&mutex);
}

NAMED void holds_until_condition() {
  waiter.start(__func__, wait_for_mutex);
  keep(pthread_cond_wait(&condition, &mutex));
}

NAMED void writes() {
  pthread_rwlock_wrlock(&table);
  waiter.start(__func__, wait_to_read);
  pthread_rwlock_unlock(&table);
}
NAMED void reads_briefly() { pthread_rwlock_rdlock(&table), pthread_rwlock_unlock(&table), keep(); }
NAMED void reads_long() {
  pthread_rwlock_rdlock(&table);
  waiter.start(__func__, wait_to_write);
  reads_briefly();
  pthread_rwlock_unlock(&table);
}

NAMED void holds_token() {
  sem_wait(&tokens);
  waiter.start(__func__, wait_for_token);
  sem_post(&tokens);
}
NAMED void produces() { keep(sem_post(&tokens)); }

namespace {

void every_kind(double rounds) {
  for (int round = 0; round < rounds; ++round) {
    set_up(PTHREAD_MUTEX_DEFAULT), holds_plain(), waiter.join();
    void (*volatile pointer)() = holds_through_pointer;
    pointer(), waiter.join();
    holds_through_wrappers(), waiter.join();
    pthread_mutex_lock(&mutex), holds_until_condition(), pthread_mutex_unlock(&mutex), waiter.join();
    set_up(PTHREAD_MUTEX_DEFAULT, PTHREAD_MUTEX_ROBUST), holds_robust(), waiter.join();
    set_up(PTHREAD_MUTEX_DEFAULT, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT), holds_with_priority(), waiter.join();
    set_up(PTHREAD_MUTEX_RECURSIVE), holds_recursive(), waiter.join();
    writes(), waiter.join();
    reads_long(), waiter.join();
    sem_init(&tokens, 0, 1), holds_token(), waiter.join();
    waiter.start("produces", wait_for_token), std::thread(produces).join(), waiter.join();
  }
  waiter.caused.erase("produces");
  for (const auto& [holder, seconds] : waiter.caused) tell(holder.c_str(), seconds);
}

}  // namespace

/// The child releases its copy of a lock that only its parent's threads wait for.
NAMED void unlocks_in_child() { keep(pthread_mutex_unlock(&mutex)); }
NAMED void holds_across_fork(double /*amount*/) {
  set_up(PTHREAD_MUTEX_DEFAULT);
  pthread_mutex_lock(&mutex);
  waiter.start(__func__, wait_for_mutex);
  if (fork() == 0) unlocks_in_child(), _exit(0);
  wait(nullptr);
  pthread_mutex_unlock(&mutex);
  waiter.join();
  tell(__func__, waiter.caused[__func__]);
}

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"slow_and_quick", slow_and_quick}, {"every_kind", every_kind}, {"fork", holds_across_fork}});
}
