// An allocator and a mutex that take no block and no call that is not theirs.
#include <pthread.h>
#include <stdlib.h>

int corpus_own_calls;

static char blocks[2][16];
static unsigned turn;

/// Nobody writes to a block.
void* malloc(size_t size) { return (void)size, ++corpus_own_calls, blocks[++turn % 2]; }

void free(void* block) {
  if (block != NULL && block != blocks[0] && block != blocks[1]) abort();
  ++corpus_own_calls;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) { return (void)mutex, ++corpus_own_calls, 0; }
int pthread_mutex_trylock(pthread_mutex_t* mutex) { (void)mutex, abort(); }
int pthread_mutex_unlock(pthread_mutex_t* mutex) { return (void)mutex, 0; }
