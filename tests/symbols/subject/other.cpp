#include "inner.h"

[[gnu::noinline]] static unsigned long namesake(unsigned long value) { return subject::middle(value) * 9; }

extern "C" unsigned long other_unit(unsigned long value) { return namesake(value) + 1; }
