// How the targets of the attach tests check themselves, and learn that they should end.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#define MUST(condition) ((condition) ? void() : give_up(#condition, __LINE__))

[[noreturn]] inline void give_up(const char* condition, int line) {
  dprintf(STDOUT_FILENO, "wrong at line %d: %s (errno %d)\n", line, condition, errno);
  _exit(1);
}

inline void say(const char* line) { dprintf(STDOUT_FILENO, "%s\n", line); }

/// SIGTERM stays blocked, so that asking a target to end interrupts none of its calls.
inline void hold_back_the_end() {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGTERM);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

inline bool is_asked_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGTERM) == 1;
}

/// Prints "ready", and calls `round` until SIGTERM comes.
template <class Round>
void repeat(Round round) {
  say("ready");
  while (!is_asked_to_end()) round();
}
