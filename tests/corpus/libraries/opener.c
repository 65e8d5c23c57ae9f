// Opens a library that only this one's run path, $ORIGIN, leads to.
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

bool call_back_through_sibling(void (*callback)(void)) {
  void* sibling = dlopen("libcorpus_small_frame.so", RTLD_NOW);
  if (sibling == NULL) return false;
  ((void (*)(void (*)(void)))dlsym(sibling, "call_back"))(callback);
  return dlclose(sibling) == 0;
}
