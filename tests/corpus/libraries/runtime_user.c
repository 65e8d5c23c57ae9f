// Uses whichever allocator and mutex it is bound to.
#include <pthread.h>
#include <stdlib.h>

/// Null unless own_runtime.c is loaded with it.
extern int corpus_own_calls __attribute__((weak));

/// Returns how many of its calls went to own_runtime.c.
int corpus_allocate_and_lock(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static void* volatile kept;
  if (&corpus_own_calls != NULL) corpus_own_calls = 0;
  if (pthread_mutex_lock(&mutex) != 0) abort();
  void* previous = kept;
  kept = malloc(16 << 20);
  free(previous);
  pthread_mutex_unlock(&mutex);
  return &corpus_own_calls != NULL ? corpus_own_calls : 0;
}
