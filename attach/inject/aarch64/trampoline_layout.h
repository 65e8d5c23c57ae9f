// The offsets that the trampoline and the helper agree on. The assembler reads this too.
#pragma once

#include "attach/inject/area_layout.h"

// Bytes of the thread's own stack that it needs, with SVE vectors of 512 bits.
#define STACK_USE 3584
// What is left of the work area after a failure: the largest page.
#define AREA_KEPT 0x10000

// The saved state on the thread's own stack, from x29. It has the form of a signal's frame.
#define SAVED_MASK 168
#define SAVED_RESULT 312  // x0, and then the others.
#define SAVED_SP 560
#define SAVED_RESUME 568
#define SAVED_FLAGS 576
#define SAVED_FPSR 600
#define SAVED_VECTORS 608
#define PLAIN_FRAME 1136  // Its size without SVE vectors.
