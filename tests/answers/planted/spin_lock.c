// Two threads take one spin lock for every count.
#include <pthread.h>

#include "rounds.h"

static pthread_spinlock_t g_lock;
static unsigned long g_hits;

OUT_OF_LINE static void count_hits(void) {
  for (int hit = 0; hit < 20000; ++hit) {
    pthread_spin_lock(&g_lock);
    ++g_hits;
    pthread_spin_unlock(&g_lock);
  }
}

static void* serve(void* unused) {
  while (has_time_left()) {
    count_hits();
    honest_work(10000);
  }
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_spin_init(&g_lock, PTHREAD_PROCESS_PRIVATE);
  pthread_create(&other, 0, serve, 0);
  serve(0);
  return pthread_join(other, 0);
}
