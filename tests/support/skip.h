// Ends a test that cannot run here. CTest knows the words, and reports the test as skipped.
#pragma once

#include <catch2/catch.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): the reason may be a chain of `<<`.
#define SKIP_UNLESS(condition, reason)  \
  do {                                  \
    if (!(condition)) {                 \
      WARN("test skipped: " << reason); \
      return;                           \
    }                                   \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)
