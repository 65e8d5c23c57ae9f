#include "tests/events/known_split.h"

NAMED void in_plugin(double seconds) {
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds) work(300'000);
}
