// Usage: stuck SHAPE [ARGUMENT...]. Gets stuck in a known way, and prints "ready".
// Its threads meet by spinning, so once all of them sleep, they stay where they are.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

#include "tests/targets/work.h"

#define NAMED extern "C" [[gnu::noinline]] void

struct Account {
  long balance = 0;
  std::mutex lock;
};
struct Bank {
  long fees = 0;
  std::array<Account, 4> accounts;
  pthread_mutex_t ledgers[2][3]{};  // NOLINT(modernize-avoid-c-arrays): its debug data differs.
};

pthread_mutex_t first_lock, second_lock, third_lock;
pthread_rwlock_t index_lock, table_lock;
Bank bank;
std::condition_variable work_arrived;
sem_t tokens;
std::atomic<std::uint32_t> bare_lock, bare_signal;

namespace {

std::string argument;
const std::array<pthread_mutex_t*, 3> kLocks{&first_lock, &second_lock, &third_lock};

/// Keeps a call from becoming a jump.
inline void keep() { asm volatile(""); }

template <class T>
T* shared() {
  return static_cast<T*>(mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

std::atomic<int>& arrived = *shared<std::atomic<int>>();

void meet(int count) {
  for (++arrived; arrived < count;) sched_yield();
}

template <class Body>
pthread_t start(const std::string& name, Body body) {
  std::thread thread([=] {
    pthread_setname_np(pthread_self(), name.c_str());
    body();
  });
  const pthread_t handle = thread.native_handle();
  static_cast<void>(new std::thread(std::move(thread)));  // Neither detached nor joined.
  return handle;
}

template <class Body>
pid_t start_process(const char* name, Body body) {
  const pid_t child = fork();
  if (child != 0) return child;
  pthread_setname_np(pthread_self(), name);
  body();
  _exit(0);
}

void make_mutex(pthread_mutex_t* mutex, const std::string& kind) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if (kind == "recursive") pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  if (kind == "checked") pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  if (kind == "adaptive") pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
  if (kind == "robust") pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  if (kind == "inheriting") pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  if (kind == "shared") pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(mutex, &attributes);
}

void futex(std::atomic<std::uint32_t>& word, int operation, std::uint32_t value) {
  syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, value, nullptr, nullptr, FUTEX_BITSET_MATCH_ANY);
}

/// As Rust's mutex.
void lock_bare() {
  if (std::uint32_t unlocked = 0; bare_lock.compare_exchange_strong(unlocked, 1)) return;
  while (bare_lock.exchange(2) != 0) futex(bare_lock, FUTEX_WAIT_BITSET, 2);
}
void unlock_bare() {
  if (bare_lock.exchange(0) == 2) futex(bare_lock, FUTEX_WAKE, 1);
}

int open_lock_file(int number) { return open(("lock" + std::to_string(number)).c_str(), O_RDWR | O_CREAT, 0600); }

void lock_file(int number) {
  const struct flock range { .l_type = F_WRLCK, .l_start = 10L * number, .l_len = 10 };
  if (argument == "flock") flock(open_lock_file(number), LOCK_EX);
  if (argument == "open_file") fcntl(open_lock_file(0), F_OFD_SETLKW, &range);
  if (argument == "posix") fcntl(open_lock_file(0), F_SETLKW, &range);
}

}  // namespace

NAMED take_both(pthread_mutex_t* own, pthread_mutex_t* other, int count) {
  pthread_mutex_lock(own);
  meet(count);
  pthread_mutex_lock(other);  // The line of the cycle.
  keep();
}

NAMED transfer(Account& from, Account& to) {
  const std::lock_guard one(from.lock);
  meet(4);
  const std::lock_guard other(to.lock);
}

NAMED wants_lock(pthread_mutex_t* mutex) { pthread_mutex_lock(mutex), keep(); }
NAMED wants_bare_lock() { lock_bare(), keep(); }
NAMED idles_on_futex() { futex(bare_signal, FUTEX_WAIT_BITSET, 0), keep(); }
NAMED naps(useconds_t time) { usleep(time), keep(); }
NAMED spins() { work(UINT64_MAX); }

NAMED waits_for_work() {
  static std::mutex queue_lock;
  std::unique_lock lock(queue_lock);
  for (;;) work_arrived.wait(lock);
}

namespace {

constexpr useconds_t kLong = 1'000'000'000;

void cycle_of(int count) {
  for (pthread_mutex_t* mutex : kLocks) make_mutex(mutex, argument);
  for (int i = 0; i < count; ++i)
    start("t" + std::to_string(i), [=] { take_both(kLocks.at(i), kLocks.at((i + 1) % count), count); });
}

void members() {
  auto& heap = *new std::array<Account, 2>;
  start("global0", [] { transfer(bank.accounts[1], bank.accounts[2]); });
  start("global1", [] { transfer(bank.accounts[2], bank.accounts[1]); });
  start("heap0", [&heap] { transfer(heap[0], heap[1]); });
  start("heap1", [&heap] { transfer(heap[1], heap[0]); });
  pthread_mutex_lock(&bank.ledgers[1][2]);
  start("clerk", [] { wants_lock(&bank.ledgers[1][2]); });
}

void rwlocks() {
  start("t0", [] { pthread_rwlock_wrlock(&index_lock), meet(2), pthread_rwlock_rdlock(&table_lock); });
  start("t1", [] { pthread_rwlock_wrlock(&table_lock), meet(2), pthread_rwlock_wrlock(&index_lock); });
}

void readers() {
  start("t0", [] { pthread_rwlock_rdlock(&index_lock), meet(2), pthread_rwlock_wrlock(&table_lock); });
  start("t1", [] { pthread_rwlock_wrlock(&table_lock), meet(2), pthread_rwlock_wrlock(&index_lock); });
}

void joins() {
  static std::array<std::atomic<pthread_t>, 3> threads;
  for (std::size_t i = 0; i < threads.size(); ++i)
    threads[i] = start("t" + std::to_string(i), [i] { meet(4), pthread_join(threads[(i + 1) % 3], nullptr); });
  meet(4);
}

void mixed() {
  start("t0", [] {
    pthread_mutex_lock(&first_lock);
    pthread_join(start("t1",
                       [] {
                         meet(2);
                         pthread_rwlock_rdlock(&table_lock);
                       }),
                 nullptr);
  });
  start("t2", [] { pthread_rwlock_wrlock(&table_lock), meet(2), wants_lock(&first_lock); });
}

void timed() {
  start("t0", [] { take_both(&first_lock, &second_lock, 2); });
  start("t1", [] {
    const timespec deadline{.tv_sec = time(nullptr) + 1000};
    pthread_mutex_lock(&second_lock), meet(2), pthread_mutex_timedlock(&first_lock, &deadline);
  });
}

void abandoned() {
  make_mutex(&first_lock, argument);
  pthread_join(start("gone", [] { pthread_mutex_lock(&first_lock); }), nullptr);
  start("t0", [] { wants_lock(&first_lock); });
}

void forked() {
  start("holder", [] { pthread_mutex_lock(&first_lock), meet(2), pause(); });
  meet(2);
  start_process("t0", [] { wants_lock(&first_lock); });
}

void files() {
  start_process("t0", [] { lock_file(0), meet(2), lock_file(1); });
  // The kernel refuses a cycle of POSIX locks alone.
  start_process("t1", [] { lock_file(1), meet(2), argument == "posix" ? static_cast<void>(pause()) : lock_file(0); });
}

void shared_mutexes() {
  auto& mutexes = *shared<std::array<pthread_mutex_t, 2>>();
  for (pthread_mutex_t& mutex : mutexes) make_mutex(&mutex, "shared");
  start_process("t0", [&] { take_both(mutexes.data(), &mutexes[1], 2); });
  start_process("t1", [&] { take_both(&mutexes[1], mutexes.data(), 2); });
}

void full_pipe() {
  start_process("t0", [] {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return;
    const pid_t child = start_process("t1", [&] {
      for (close(ends[0]); write(ends[1], ends.data(), sizeof ends) > 0;) keep();
    });
    waitpid(child, nullptr, 0);
  });
}

void read_from(int fd) {
  char byte = 0;
  if (read(fd, &byte, 1) < 0) perror("read");
}

void all_kinds() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return;
  start_process("writer", [] { pause(); });
  close(ends[1]);
  start("pipe", [=] { read_from(ends[0]); });

  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, any, size) != 0 || listen(server, 1) != 0 || getsockname(server, any, &size) != 0 ||
      connect(client, any, size) != 0 || accept(server, nullptr, nullptr) < 0)
    return;
  printf("port %d\n", ntohs(address.sin_port));
  start("tcp", [=] { read_from(client); });
  start("accept", [=] { accept(server, nullptr, nullptr); });
  start("poll", [=] { poll(std::array{pollfd{client, POLLIN}}.data(), 1, -1); });
  start("epoll", [=] {
    epoll_event event{.events = EPOLLIN};
    const int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, server, &event);
    // A stop would end this wait.
    if (epoll_wait(set, &event, 1, -1) < 0) _exit(3);
  });

  const sockaddr_un name{AF_UNIX, "app.sock"};
  const int local_server = socket(AF_UNIX, SOCK_STREAM, 0);
  const int local_client = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind(local_server, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 || listen(local_server, 1) != 0 ||
      connect(local_client, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 ||
      accept(local_server, nullptr, nullptr) < 0)
    return;
  start("unix", [=] { read_from(local_client); });

  sem_init(&tokens, 0, 0);
  start("semaphore", [] { sem_wait(&tokens); });
  start("condition", waits_for_work);
  start("timer", [] { naps(kLong); });
  start("child", [] { waitpid(-1, nullptr, 0); });
  lock_bare();
  start("bare", wants_bare_lock);
  flockfile(stderr);
  start("stream", [] { flockfile(stderr); });
}

NAMED waits_for_vfork() {
  if (vfork() == 0) pause(), _exit(0);  // NOLINT(bugprone-unsafe-functions): its parent cannot be interrupted.
  keep();
}

void pool() {
  for (int i = std::stoi(argument); i > 0; --i) start("pool", waits_for_work);
}

/// Takes locks of every kind in every order that cannot deadlock, and holds them as threads end.
void busy() {
  make_mutex(&second_lock, "inheriting");
  make_mutex(&third_lock, "robust");
  const auto in_order = [](unsigned round) {
    pthread_mutex_lock(kLocks.at(round % 2));
    (round % 3 == 0 ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&table_lock);
    pthread_mutex_lock(&third_lock);
    if (round % 8 == 0) usleep(50);
    pthread_mutex_unlock(&third_lock);
    pthread_rwlock_unlock(&table_lock);
    pthread_mutex_unlock(kLocks.at(round % 2));
  };
  // These two hold each lock in turn and wait for the other's, but never both at once.
  const auto in_turn = [](unsigned round) {
    const std::lock_guard held(bank.accounts.at(round % 2).lock);
    usleep(20);
  };
  for (unsigned i = 0; i < 12; ++i) {
    start("busy", [=] {
      const int file = open_lock_file(0);
      for (unsigned round = i;; ++round) {
        if (i < 4) in_order(round);
        if (i >= 4 && i < 8) in_turn(round);
        if (i == 8 || i == 9) std::thread([=] { in_order(round), in_turn(round); }).join();
        if (i >= 10) flock(file, LOCK_EX), in_turn(round), flock(file, LOCK_UN);
      }
    });
  }
}

/// Three threads sleep. Only one of them is idle.
void sleeping_holders() {
  start("holder", [] { pthread_mutex_lock(&first_lock), meet(3), naps(kLong); });
  start("idler", [] { meet(3), naps(kLong); });
  meet(3);
  start("waiter", [] { wants_lock(&first_lock); });
}

/// A thread waits for a bare lock about half of the time, and says how long.
void bare_waits() {
  start("idle", idles_on_futex);
  start("pool", waits_for_work);
  double waited = 0;
  static std::atomic<int> turn;
  const int rounds = std::stoi(argument);
  start("holder", [rounds] {
    for (int round = 0; round < rounds; ++round) {
      while (turn != 2 * round) naps(1000);
      lock_bare(), ++turn, naps(150'000), unlock_bare();
    }
  });
  for (int round = 0; round < rounds; ++round, ++turn) {
    while (turn != 2 * round + 1) naps(1000);
    const double before = seconds_on(CLOCK_MONOTONIC);
    wants_bare_lock();
    waited += seconds_on(CLOCK_MONOTONIC) - before;
    unlock_bare();
    naps(100'000);
  }
  printf("\nwants_bare_lock %f\n", waited);
  static_cast<void>(fflush(stdout));
  _exit(0);
}

/// Signals wake its threads all the time.
void ticking() {
  static_cast<void>(signal(SIGUSR1, [](int) {}));
  const pthread_t first = start("t0", [] { take_both(&first_lock, &second_lock, 2); });
  start("t1", [] { take_both(&second_lock, &first_lock, 2); });
  start("ticker", [=] {
    while (pthread_kill(first, SIGUSR1) == 0) usleep(20'000);
  });
}

}  // namespace

int main(int count, char** words) {
  argument = count > 2 ? words[2] : "";
  const std::map<std::string, void (*)()> shapes{
      {"self", [] { cycle_of(1); }},
      {"two", [] { cycle_of(2); }},
      {"three", [] { cycle_of(3); }},
      {"members", members},
      {"rwlocks", rwlocks},
      {"readers", readers},
      {"joins", joins},
      {"mixed", mixed},
      {"timed", timed},
      {"ticking", ticking},
      {"abandoned", abandoned},
      {"forked", forked},
      {"files", files},
      {"shared", shared_mutexes},
      {"pipe", full_pipe},
      {"kinds", all_kinds},
      {"vfork", [] { start("t0", waits_for_vfork); }},
      {"running", [] { start("t0", spins); }},
      {"pool", pool},
      {"crowd", [] { pool(), sleeping_holders(); }},
      {"busy", busy},
      {"holders", sleeping_holders},
      {"bare", bare_waits},
  };
  shapes.at(words[1])();
  puts("ready");
  static_cast<void>(fflush(stdout));
  for (;;) pause();
}
