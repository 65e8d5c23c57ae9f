// A C program whose threads run a C++ plugin. Usage: plugin_host CASE GATE_FILE
#include <dlfcn.h>
#include <pthread.h>

#include "tests/corpus/foreign/gate.h"

__attribute__((noipa)) void corpus_work(void) {
  for (int i = 0; i < 2000000; ++i) __asm__ volatile("");
}

static void* run_plugin(void* cleanups) {
  void* plugin = dlopen("libcorpus_plugin.so", RTLD_NOW);
  if (plugin != NULL) ((void (*)(void (*)(void), int*))dlsym(plugin, "throw_and_exit"))(corpus_work, cleanups);
  return NULL;
}

int main(int count, char** arguments) {
  const int gate = pass_gate(arguments[count - 1]);
  for (int turn = 0; turn < 50; ++turn) {
    pthread_t thread = 0;
    int cleanups = 0;
    if (pthread_create(&thread, NULL, run_plugin, &cleanups) != 0 || pthread_join(thread, NULL) != 0) return 1;
    if (cleanups != 2) return 1;
  }
  return pwrite(gate, "d", 1, 0) == 1 ? 0 : 2;
}
