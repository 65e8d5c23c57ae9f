// Prints the nanoseconds of a warm walk plus intern, and of `unw_backtrace`, on the same stack.
#include <dlfcn.h>
#include <err.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <cstdio>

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
  agent::ProgramImage& image = agent::program_image;
  image.segments = {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  image.map = module_of(getauxval(AT_ENTRY));
  image.never_unloaded = {image.map, module_of(reinterpret_cast<std::uintptr_t>(&getauxval))};
  const auto store = store::map_store(store::create_store_file(store::settings_for({})));
  if (!store) err(1, "cannot make a store");
  return {*store, store::kNoId, 1};
}

void measure() {
  // Opened by name, because the agent's own copy of libunwind has the same symbols.
  void* library = dlopen("libunwind.so.8", RTLD_NOW);
  if (library == nullptr) errx(1, "%s", dlerror());
  const auto backtrace = reinterpret_cast<int (*)(void**, int)>(dlsym(library, "unw_backtrace"));

  static struct {
    agent::ThreadState state;
    unwind::FrameBuffer::Storage frames;
  } thread;
  thread.state.stack_top = getauxval(AT_RANDOM);  // It lies just above the first frame.
  thread.state.stack_low = thread.state.stack_top & ~(agent::kPage - 1);
  const agent::Session session = start_session();
  ucontext_t context{};
  getcontext(&context);

  constexpr int kBatches = 2000;
  constexpr int kCalls = 100;
  std::array<void*, kStackDepth + 1> addresses{};
  std::int64_t ours = INT64_MAX;
  std::int64_t theirs = INT64_MAX;
  for (int batch = 0; batch < kBatches; ++batch) {
    const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
    for (int call = 0; call < kCalls; ++call) {
      const auto walk = agent::capture_stack(thread.state, session, Event::cpu, unwind::registers_of(context), false);
      if (walk.depth != kStackDepth || walk.stack.cut_short) errx(1, "our walk found %zu frames", walk.depth);
    }
    const std::int64_t middle = nanoseconds_on(CLOCK_MONOTONIC);
    for (int call = 0; call < kCalls; ++call) {
      const int depth = backtrace(addresses.data(), addresses.size());
      if (depth != kStackDepth) errx(1, "unw_backtrace found %d frames", depth);
    }
    theirs = std::min(theirs, nanoseconds_on(CLOCK_MONOTONIC) - middle);
    ours = std::min(ours, middle - start);
  }
  std::printf("%ld %ld\n", ours / kCalls, theirs / kCalls);
}

}  // namespace

int main() {
  call_deep(measure);
  return 0;
}
