// Writes its log a byte at a time.
#include <fcntl.h>
#include <unistd.h>

#include "rounds.h"

OUT_OF_LINE static void append_to_log(int log, const char* text) {
  for (; *text != 0; ++text) g_sink = write(log, text, 1);
}

int main(void) {
  const int log = open("planted.log", O_WRONLY | O_CREAT, 0600);
  unlink("planted.log");
  while (has_time_left()) {
    for (int line = 0; line < 50; ++line) append_to_log(log, "a request was served\n");
    honest_work(30000);
  }
}
