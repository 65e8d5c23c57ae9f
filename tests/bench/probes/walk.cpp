// walk: prints the nanoseconds of a warm walk plus intern, and of `unw_backtrace`, on the same stack.
// walk varied|new: the same over 10,000 different stacks. With `new`, the table is emptied before each pass.
// walk threads|processes|apart: prints the nanoseconds of a recorded sample alone, and beside a second thread or
// process on the same stack. `apart` gives that process a store of its own.
#include <dlfcn.h>
#include <err.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <cstdio>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "agent/sample/capture.h"
#include "agent/sample/loaded_module.h"
#include "tests/bench/probes/probe.h"

namespace {

using namespace stacktap;

const link_map* module_of(std::uintptr_t address) {
  dl_find_object found{};
  _dl_find_object(reinterpret_cast<void*>(address), &found);
  return found.dlfo_link_map;
}

/// As much of the agent's start-up as a walk needs.
agent::Session start_session() {
  if (!agent::set_up_glibc()) errx(1, "this glibc is not supported");
  agent::ProgramImage& image = agent::program_image;
  image.segments = {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  image.map = module_of(getauxval(AT_ENTRY));
  image.never_unloaded = {image.map, module_of(reinterpret_cast<std::uintptr_t>(&getauxval))};
  const auto store = store::map_store(store::create_store_file(store::settings_for({})));
  if (!store) err(1, "cannot make a store");
  return {*store, store::kNoId, 1};
}

agent::Session session;
int (*peer_backtrace)(void**, int) = nullptr;

class Walker {
 public:
  Walker() {
    void* stack = nullptr;
    std::size_t size = 0;
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
    state_.tid = gettid();
    state_.stack_top = reinterpret_cast<agent::Address>(stack) + size;
    state_.stack_low = state_.stack_top - agent::kPage;
  }

  store::InternedStack walk(const ucontext_t& context) {
    const auto walk = agent::capture_stack(state_, session, Event::cpu, unwind::registers_of(context), false);
    // A thread's stack starts with fewer frames of the C runtime.
    if (walk.depth + 2 < kStackDepth || walk.stack.cut_short) errx(1, "our walk found %zu frames", walk.depth);
    return walk.stack;
  }

  void sample(const ucontext_t& context) { agent::record_sample(state_, session, Event::cpu, walk(context), 1); }

 private:
  agent::ThreadState state_;
  [[maybe_unused]] unwind::FrameBuffer::Storage frames_{};  // The state finds it just behind itself.
};

[[gnu::always_inline]] inline void walk_by_peer() {
  std::array<void*, kStackDepth + 8> addresses;
  if (peer_backtrace(addresses.data(), addresses.size()) < kStackDepth) errx(1, "unw_backtrace lost frames");
}

void measure_one_stack() {
  constexpr int kBatches = 2000;
  constexpr int kCalls = 100;
  Walker walker;
  ucontext_t context{};
  getcontext(&context);
  std::int64_t ours = INT64_MAX;
  std::int64_t theirs = INT64_MAX;
  for (int batch = 0; batch < kBatches; ++batch) {
    const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
    for (int call = 0; call < kCalls; ++call) walker.walk(context);
    const std::int64_t middle = nanoseconds_on(CLOCK_MONOTONIC);
    for (int call = 0; call < kCalls; ++call) walk_by_peer();
    theirs = std::min(theirs, nanoseconds_on(CLOCK_MONOTONIC) - middle);
    ours = std::min(ours, middle - start);
  }
  std::printf("%ld %ld\n", ours / kCalls, theirs / kCalls);
}

/// Returns the nanoseconds of one walk at the end of `path`: ours, or without a walker the peer's.
using Descent = std::int64_t (*)(std::uint64_t path, int depth, Walker* walker);
std::array<Descent, 256> descents;

[[gnu::noinline]] std::int64_t time_walk(Walker* walker) {
  ucontext_t context;
  getcontext(&context);
  const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
  const std::int64_t clock_read = nanoseconds_on(CLOCK_MONOTONIC);
  walker != nullptr ? void(walker->walk(context)) : walk_by_peer();
  return nanoseconds_on(CLOCK_MONOTONIC) - clock_read - (clock_read - start);
}

template <std::size_t Which>
[[gnu::noipa]] std::int64_t descend(std::uint64_t path, int depth, Walker* walker) {
  path = store::mix(path, 1);
  const std::int64_t time = depth == 0 ? time_walk(walker) : descents[path % descents.size()](path, depth - 1, walker);
  asm volatile("");  // No tail call.
  return time;
}

void measure_varied_stacks(bool are_new) {
  constexpr int kStacks = 10'000;
  descents = []<std::size_t... Which>(std::index_sequence<Which...>) { return std::array{descend<Which>...}; }
  (std::make_index_sequence<descents.size()>());
  Walker walker;
  std::array<std::int64_t, 2> best{INT64_MAX, INT64_MAX};
  for (int pass = 0; pass < 40; ++pass) {
    if (are_new) session.store.clear_part();
    std::int64_t sum = 0;
    for (int path = 0; path < kStacks; ++path)
      sum += descents[0](path, kStackDepth - 6, pass % 2 == 0 ? &walker : nullptr);
    best[pass % 2] = std::min(best[pass % 2], sum);
  }
  std::printf("%ld %ld\n", best[0] / kStacks, best[1] / kStacks);
}

thread_local std::int64_t median_sample = 0;

void sample_for_a_while() {
  constexpr int kCalls = 1000;
  Walker walker;
  ucontext_t context{};
  getcontext(&context);
  std::vector<std::int64_t> times(1000);
  for (std::int64_t& time : times) {
    time = -nanoseconds_on(CLOCK_MONOTONIC);
    for (int call = 0; call < kCalls; ++call) walker.sample(context);
    time += nanoseconds_on(CLOCK_MONOTONIC);
  }
  std::ranges::sort(times);
  median_sample = times[times.size() / 2] / kCalls;
}

[[gnu::noinline]] std::int64_t sample_on_cpu(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) err(1, "cannot run on CPU %d", cpu);
  call_deep(sample_for_a_while);
  return median_sample;
}

void measure_side_by_side(std::string_view how) {
  std::printf("%ld ", sample_on_cpu(0));
  std::jthread other;
  if (how == "threads") {
    other = std::jthread(sample_on_cpu, 1);
  } else if (fork() == 0) {
    if (how == "apart") session = start_session(), ++session.tag;
    _exit(sample_on_cpu(1) > 0 ? 0 : 1);
  }
  std::printf("%ld\n", sample_on_cpu(0));
  wait(nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  // Opened by name, because the agent's own copy of libunwind has the same symbols.
  void* library = dlopen("libunwind.so.8", RTLD_NOW);
  if (library == nullptr) errx(1, "%s", dlerror());
  peer_backtrace = reinterpret_cast<int (*)(void**, int)>(dlsym(library, "unw_backtrace"));
  session = start_session();
  if (argc == 1) {
    call_deep(measure_one_stack);
  } else if (const std::string_view how = argv[1]; how == "varied" || how == "new") {
    measure_varied_stacks(how == "new");
  } else {
    measure_side_by_side(argv[1]);
  }
  return 0;
}
