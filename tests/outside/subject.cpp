// Work of a known split, for sampling from outside. See known_split.h for how it is run.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <thread>
#include <vector>

#include "tests/events/known_split.h"

namespace {

constexpr clockid_t kCpu = CLOCK_THREAD_CPUTIME_ID;

[[gnu::always_inline]] inline void work_for(double seconds) {
  for (const double end = seconds_on(kCpu) + seconds; seconds_on(kCpu) < end;) work(300'000);
}

double cpu_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  const auto seconds = [](timeval time) { return double(time.tv_sec) + double(time.tv_usec) / 1e6; };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

}  // namespace

NAMED void in_first_thread(double seconds) { work_for(seconds); }
NAMED void in_new_thread(double seconds) { work_for(seconds); }
NAMED void in_child(double seconds) { work_for(seconds); }
NAMED void in_new_program(double seconds) { work_for(seconds); }
NAMED void in_strict_mode() { work(1'000'000); }
NAMED void asleep(double seconds) { usleep(static_cast<useconds_t>(seconds * 1e6)), keep(); }
NAMED void in_kernel(double seconds) {
  static std::array<char, 1U << 18U> buffer;
  const int random = open("/dev/urandom", O_RDONLY);
  for (const double end = seconds_on(kCpu) + seconds; seconds_on(kCpu) < end;)
    keep(read(random, buffer.data(), buffer.size()));
}
NAMED void in_large_frame(double seconds) {
  std::array<char, 100'000> locals{};
  keep(locals.data());
  in_first_thread(seconds);
  keep(locals.data());
}
NAMED void touch_pages(std::size_t count) {
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* memory =
      static_cast<volatile char*>(mmap(nullptr, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(memory), count * page, MADV_NOHUGEPAGE);
  for (std::size_t i = 0; i < count; ++i) memory[i * page] = 1;
}

namespace {

void split(double seconds) {
  std::thread other([&] { pthread_setname_np(pthread_self(), "other"), in_new_thread(seconds / 4); });
  in_first_thread(seconds * 3 / 4);
  other.join();
  tell("in_first_thread", 3);
  tell("in_new_thread", 1);
}

void kernel(double seconds) {
  in_kernel(seconds / 2);
  in_first_thread(seconds / 2);
}

void new_program(double seconds) {
  in_new_program(seconds);
  _exit(0);
}

/// Each child is gone before the recorder has read its samples.
void family(double seconds) {
  constexpr int kChildren = 20;
  const std::string share = std::to_string(seconds / kChildren / 2);
  for (int i = 0; i < kChildren; ++i) {
    if (fork() != 0 && wait(nullptr) > 0) continue;
    in_child(std::stod(share));
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execl("/proc/self/exe", "new", "new_program", share.c_str(), nullptr);
  }
}

#ifdef PLUGIN
void plugin(double seconds) {
  void* library = dlopen(PLUGIN, RTLD_NOW);
  reinterpret_cast<void (*)(double)>(dlsym(library, "in_plugin"))(seconds);
  dlclose(library);
}
#endif

void strict(double rounds) {
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  for (int round = 0; round < rounds; ++round) in_strict_mode();
  syscall(SYS_exit, 0);
}

/// Makes calls that a stop cuts short, and ends with status 1 if one was.
void fragile_calls(double seconds) {
  std::vector<char> buffer(1U << 20U);
  const int random = open("/dev/urandom", O_RDONLY);
  const int poller = epoll_create1(0);
  epoll_event event{};
  while (seconds_on(kCpu) < seconds) {
    if (read(random, buffer.data(), buffer.size()) != std::ssize(buffer)) _exit(1);
    if (epoll_wait(poller, &event, 1, 1) != 0) _exit(1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int status = run_case(argc, argv,
                              {{"split", split},
                               {"kernel", kernel},
                               {"family", family},
                               {"new_program", new_program},
#ifdef PLUGIN
                               {"plugin", plugin},
#endif
                               {"strict", strict},
                               {"fragile_calls", fragile_calls},
                               {"deep", in_large_frame},
                               {"faults", [](double count) { touch_pages(static_cast<std::size_t>(count)); }},
                               {"half_asleep", [](double seconds) { asleep(seconds), in_first_thread(seconds); }}});
  tell("cpu", cpu_of(RUSAGE_SELF) + cpu_of(RUSAGE_CHILDREN));
  return status;
}
