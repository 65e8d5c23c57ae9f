// Calls the Go program as a library. Usage: go_host LIBRARY ROUNDS
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** arguments) {
  void* library = count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  if (library == NULL) return 2;
  void (*work)(void) = (void (*)(void))dlsym(library, "calledFromC");
  puts("ready");
  fflush(stdout);
  for (long round = atol(arguments[2]); round > 0; --round) work();
  return 0;
}
