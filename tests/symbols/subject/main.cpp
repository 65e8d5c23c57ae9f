// Works for 0.4 s of CPU time; with an argument, until it is killed.
#include <time.h>
#include <unistd.h>

extern "C" unsigned long subject_work(unsigned long rounds);

int main(int argc, char** /*argv*/) {
  if (write(STDOUT_FILENO, "ready\n", 6) < 0) return 1;
  while (argc > 1 || clock() < CLOCKS_PER_SEC * 4 / 10) subject_work(100'000);
}
