#include "agent/control/unwatched_thread.h"

#include "agent/patch/hook.h"
#include "agent/sample/kernel.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_do_leak_check();

namespace stacktap::agent {

int create_unwatched_thread(pthread_t& thread, void* (*routine)(void*)) noexcept {
  // The new thread inherits this mask, and so takes none of the program's signals.
  const Mask before = change_mask(SIG_SETMASK, ~bit_of(kCredentialsSignal));
  // LeakSanitizer would look for the thread in every forked child, and complain. So it is not told.
  using Create = int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
  const auto create =
      __lsan_do_leak_check == nullptr ? next_of<Create>(hook_named("pthread_create")) : glibc.create_thread;
  // The default of 8 MB would count against the program's limits. Its thread-local storage comes out of the stack too.
  constexpr std::size_t kStackSize = 256 * 1024;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (glibc.least_stack != nullptr) glibc.set_stack_size(&attributes, glibc.least_stack(&attributes) + kStackSize);
  const int error = create(&thread, &attributes, routine, nullptr);
  change_mask(SIG_SETMASK, before);
  return error;
}

}  // namespace stacktap::agent
