// Usage: launch_subject late PLUGIN | deep | bushy
// Each mode uses a fixed amount of CPU time, in stacks of one shape. Then it prints that time, in seconds.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <string_view>
#include <thread>

#include "tests/targets/work.h"

namespace {

template <class Round>
[[gnu::always_inline]] inline void for_cpu_seconds(double seconds, Round round) {
  const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) round();
}

}  // namespace

extern "C" {

[[gnu::noipa]] void early_work() { work(100'000); }
[[gnu::noipa]] void late_thread_work() { work(100'000); }

[[gnu::noipa]] void deep_leaf() {
  for_cpu_seconds(0.3, [] { work(100'000); });
}

[[gnu::noipa]] void descend(int depth) {
  depth == 0 ? deep_leaf() : descend(depth - 1);
  work(1);
}

/// The bits of `path` choose between two call sites, so nearly every sample has a new stack.
[[gnu::noipa]] void branch(std::uint64_t path) {
  if (path <= 1) return work(100'000);
  if (path % 2 == 0) {
    branch(path / 2);
    work(1);
  } else {
    branch(path / 2);
    work(2);
  }
}
}

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "late") {
    for_cpu_seconds(0.3, early_work);
    std::thread([] { for_cpu_seconds(0.3, late_thread_work); }).join();
    void* plugin = dlopen(argv[2], RTLD_NOW);
    for_cpu_seconds(0.3, reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_work")));
    dlclose(plugin);
  }
  if (mode == "deep") descend(10'000);
  std::uint64_t path = std::uint64_t{1} << 48U;  // Deeper than a table of 32 frames, however often that is emptied.
  if (mode == "bushy") for_cpu_seconds(0.5, [&] { branch(++path); });
  std::printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
}
