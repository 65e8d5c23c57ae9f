// Reaches the C API through dlopen, as a scripting language would.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

#include "stacktap/stacktap.h"

#define CALL(name) ((__typeof__(&(name)))dlsym(library, #name))

__attribute__((noipa)) void labelled_work(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) {
  }
}

int main(int argc, char** argv) {
  void* library = dlopen(argv[argc - 1], RTLD_NOW);
  stacktap_error error = {""};
  stacktap_labels labels = STACKTAP_NO_LABELS;
  if (CALL(stacktap_labels_with)(labels, "job", "seven", &labels, &error) == 0) CALL(stacktap_set_labels)(labels);
  if (CALL(stacktap_start)("file=opened.stacktap", &error) == 0) labelled_work();
  const int failed = error.message[0] != 0 || CALL(stacktap_stop)(NULL, &error) != 0;
  fputs(error.message, stderr);
  return failed;
}
