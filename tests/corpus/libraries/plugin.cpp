// A C++ plugin for a C program, which has no C++ runtime until it loads this.
#include <pthread.h>

#include <stdexcept>

namespace {

struct CountsOnUnwind {
  int& count;
  ~CountsOnUnwind() { ++count; }
};

}  // namespace

/// Adds 2 to `*cleanups`, and ends the thread.
extern "C" void throw_and_exit(void (*work)(), int* cleanups) {
  const CountsOnUnwind outer{*cleanups};
  try {
    const CountsOnUnwind inner{*cleanups};
    work();
    throw std::runtime_error("thrown");
  } catch (const std::runtime_error&) {
    work();
  }
  pthread_exit(nullptr);
}
