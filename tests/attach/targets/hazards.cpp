// `attach_hazards KIND`: one thread that does something in which it is dangerous to borrow it, and checks every result.
// No call is tried again after EINTR. It prints "ready", and "ok" after SIGTERM.
#include <dlfcn.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <string_view>
#include <vector>

#include "tests/attach/targets/checks.h"
#include "tests/targets/work.h"

extern "C" bool keeps_registers(std::uint64_t rounds, bool with_wide_vectors);

namespace {

constexpr int kWaitMilliseconds = 25;
constexpr timespec kWait{.tv_nsec = kWaitMilliseconds * 1'000'000L};

void allocate() {
  std::array<unsigned char*, 251> blocks{};
  std::size_t turn = 0;
  repeat([&] {
    for (int i = 0; i < 20'000; ++i) {
      const std::size_t slot = ++turn * 7 % blocks.size();
      MUST(blocks[slot] == nullptr || *blocks[slot] == slot);
      std::free(blocks[slot]);
      blocks[slot] = static_cast<unsigned char*>(std::malloc(1100 + turn * 7919 % 30'000));  // Past the thread cache.
      *blocks[slot] = static_cast<unsigned char>(slot);
    }
  });
}

void load_and_unload() {
  repeat([] {
    void* library = dlopen("libresolv.so.2", RTLD_NOW);
    MUST(library != nullptr && dlsym(library, "ns_get16") != nullptr);
    MUST(dlclose(library) == 0);
  });
}

void check_registers() {
#ifdef __x86_64__
  repeat([] { MUST(keeps_registers(200'000, __builtin_cpu_supports("avx2"))); });
#else
  repeat([] { MUST(keeps_registers(200'000, (getauxval(AT_HWCAP) & HWCAP_SVE) != 0)); });
#endif
}

void keep_errors() {
  repeat([] {
    MUST(dlopen("libno-such-thing.so", RTLD_NOW) == nullptr);
    errno = EDOM;
    work(3'000'000);
    asm volatile("" ::: "memory");
    MUST(errno == EDOM);
    const char* message = dlerror();
    MUST(message != nullptr && std::strstr(message, "libno-such-thing.so") != nullptr);
  });
}

/// `wait` returns whether its call timed out as it should.
template <class Wait>
void wait_in_full(Wait wait) {
  repeat([&] {
    const double start = seconds_on(CLOCK_MONOTONIC);
    MUST(wait());
    MUST(seconds_on(CLOCK_MONOTONIC) - start >= kWaitMilliseconds * 1e-3);
  });
}

void wait_in_nanosleep() {
  wait_in_full([] { return nanosleep(&kWait, nullptr) == 0; });
}

void wait_in_poll() {
  wait_in_full([] { return poll(nullptr, 0, kWaitMilliseconds) == 0; });
}

void wait_in_epoll() {
  const int events = epoll_create1(0);
  epoll_event event{};
  wait_in_full([&] { return epoll_wait(events, &event, 1, kWaitMilliseconds) == 0; });
}

/// Submits and waits in one call, whose result does not show that a stop has ended the wait.
void wait_in_ring() {
  io_uring_params layout{};
  const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &layout));
  if (ring < 0) return wait_in_epoll();
  const auto map = [ring](off_t part) { return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part); };
  auto* words = static_cast<unsigned*>(map(IORING_OFF_SQ_RING));
  auto& request = *static_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  request.opcode = IORING_OP_TIMEOUT;
  request.addr = reinterpret_cast<std::uintptr_t>(&kWait);
  request.len = 1;
  wait_in_full([&] {
    ++words[layout.sq_off.tail / sizeof *words];
    return syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, nullptr, 0) == 1 &&
           ++words[layout.cq_off.head / sizeof *words] == words[layout.cq_off.tail / sizeof *words];
  });
}

void wait_for_condition() {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  wait_in_full([&] {
    timespec until{};
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += kWait.tv_nsec;
    until = {until.tv_sec + until.tv_nsec / 1'000'000'000, until.tv_nsec % 1'000'000'000};
    return pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &until) == ETIMEDOUT;
  });
}

/// Runs `peer` in a child on one end of a pipe, and returns the other.
template <class Peer>
int pipe_to_child(int childs_end, Peer peer) {
  std::array<int, 2> ends{};
  MUST(pipe(ends.data()) == 0);
  const bool is_child = fork() == 0;
  close(ends[is_child ? 1 - childs_end : childs_end]);
  if (!is_child) return ends[1 - childs_end];
  peer(ends[childs_end]);
  _exit(0);
}

void wait_in_read() {
  const int input = pipe_to_child(1, [](int output) {
    for (int next = 0; write(output, &next, sizeof next) > 0; ++next) nanosleep(&kWait, nullptr);
  });
  int expected = 0;
  repeat([&] {
    int number = -1;
    MUST(read(input, &number, sizeof number) == sizeof number && number == expected++);
  });
}

void write_to_slow_pipe() {
  std::vector<std::uint32_t> numbers(1U << 18U);
  std::iota(numbers.begin(), numbers.end(), 0);
  const int output = pipe_to_child(0, [&](int input) {
    FILE* stream = fdopen(input, "r");
    std::uint32_t number = 0;
    for (std::size_t count = 0; std::fread(&number, sizeof number, 1, stream) == 1; ++count) {
      MUST(number == count % numbers.size());
      if (count % 8192 == 0) usleep(1000);
    }
  });
  const auto size = static_cast<ssize_t>(numbers.size() * sizeof numbers[0]);
  repeat([&] { MUST(write(output, numbers.data(), size) == size); });
  close(output);
  int status = -1;
  MUST(wait(&status) > 0 && status == 0);
}

void stay_in_handler() {
  MUST(signal(SIGUSR1, [](int /*signal*/) { check_registers(); }) != SIG_ERR && raise(SIGUSR1) == 0);
}

/// The handler takes half of the time or more, and what it interrupts is nearly always the allocator.
void handle_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {
    MUST(keeps_registers(100'000, false));
    const itimerval soon{.it_value = {.tv_usec = 1000}};
    setitimer(ITIMER_REAL, &soon, nullptr);
  };
  MUST(sigaction(SIGALRM, &action, nullptr) == 0 && raise(SIGALRM) == 0);
  allocate();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)()> kinds{
      {"malloc", allocate},          {"dlopen", load_and_unload},   {"registers", check_registers},
      {"errors", keep_errors},       {"read", wait_in_read},        {"nanosleep", wait_in_nanosleep},
      {"poll", wait_in_poll},        {"epoll_wait", wait_in_epoll}, {"condition", wait_for_condition},
      {"write", write_to_slow_pipe}, {"handler", handle_signals},   {"in_handler", stay_in_handler},
      {"io_uring", wait_in_ring}};
  MUST(argc == 2 && kinds.contains(argv[1]));
  hold_back_the_end();
  kinds.at(argv[1])();
  say("ok");
}
