// Fibers. These are a program of their own, because attaching treats one that mentions `makecontext` differently.
#include <ucontext.h>

#include <array>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

CORPUS_CASE(small_fibers) {
  static ucontext_t scheduler;
  static std::array<ucontext_t, 4> fibers;
  static std::size_t current = 0;
  const auto body = [] {
    for (;;) burn(), swapcontext(&fibers[current], &scheduler);
  };
  expect(getcontext(&scheduler) == 0 && swapcontext(&fibers[0], &fibers[0]) == 0);  // Binds it on a roomy stack.
  for (ucontext_t& fiber : fibers) {
    getcontext(&fiber);
    fiber.uc_stack = {.ss_sp = guarded_memory(kLittleRoom), .ss_flags = 0, .ss_size = kLittleRoom};
    makecontext(&fiber, body, 0);
  }
  for (; keep_going(); current = (current + 1) % fibers.size()) expect(swapcontext(&scheduler, &fibers[current]) == 0);
}

}  // namespace
}  // namespace corpus
