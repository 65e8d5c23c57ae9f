// crowd BUSY IDLE: a target to attach to, with that many threads that spin and that sleep. It is named "ready" once
// they have all started.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

extern "C" [[gnu::noipa]] void spin_in_crowd() {
  for (;;) asm volatile("");
}

namespace {

pthread_barrier_t all_started;

void take_part(bool is_busy) {
  pthread_barrier_wait(&all_started);
  if (is_busy) spin_in_crowd();
  for (;;) pause();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Under Yama, the helper is no ancestor.
  const unsigned long busy = std::strtoul(argv[1], nullptr, 10);
  const unsigned long all = busy + std::strtoul(argv[2], nullptr, 10);
  pthread_barrier_init(&all_started, nullptr, all + 1);
  for (unsigned long i = 0; i < all; ++i) std::thread(take_part, i >= all - busy).detach();
  pthread_barrier_wait(&all_started);
  prctl(PR_SET_NAME, "ready");
  for (;;) pause();
}
