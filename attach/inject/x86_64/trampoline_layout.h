// The offsets that the trampoline and the helper agree on. The assembler reads this too.
#pragma once

#include "attach/inject/area_layout.h"

#define AREA_XSAVE 0x1000  // Room for the vector registers.

// Bytes of the thread's own stack that it needs.
#define STACK_USE 320

// The saved state on the thread's own stack, from rbp.
#define SAVED_MASK 0
#define SAVED_R10 32
#define SAVED_RDI 64
#define SAVED_RSI 72
#define SAVED_RDX 80
#define SAVED_RESULT 104
#define SAVED_RESUME 120

// glibc's `cancelhandling` in a thread's control block, and its bit for asynchronous cancellation.
#define CANCEL_FLAGS 0x308
#define CANCELS_AT_ONCE 2
