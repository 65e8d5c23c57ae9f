// Its worker sleeps between tries, while the main thread waits for it.
#include <pthread.h>
#include <unistd.h>

#include "rounds.h"

OUT_OF_LINE static void wait_for_reply(void) { g_sink = usleep(100000); }

static void* serve(void* unused) {
  for (int request = 0; request < 15; ++request) {
    wait_for_reply();
    honest_work(10000);
  }
  return unused;
}

int main(void) {
  pthread_t worker;
  pthread_create(&worker, 0, serve, 0);
  return pthread_join(worker, 0);
}
