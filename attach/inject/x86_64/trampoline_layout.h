// The offsets that the trampoline and the helper agree on. The assembler reads this too.
#pragma once

// The work area, which the trampoline maps and the helper fills.
#define AREA_SIZE 0x100000
#define AREA_STATE 0       // 0 until the helper has filled the area; AREA_DONE once the steps have run.
#define AREA_STEPS 8       // The address of the first step.
#define AREA_RESULT 20     // 32 bits. Unless it is 0 at the end, the first page stays mapped for the helper to read.
#define AREA_XSAVE 0x1000  // Room for the vector registers.
#define AREA_DATA 0x8000
#define AREA_READY 1
#define AREA_DONE 2

// One call. The list ends with a step whose STEP_RESULT is null.
#define STEP_FUNCTION 0
#define STEP_ARGUMENTS 8
#define STEP_RESULT 56  // Where to store the result plus the addend.
#define STEP_ADDEND 64
#define STEP_CONDITION 72  // The address of a word. The step is skipped if that is 0.
#define STEP_SIZE 80

// The saved state on the thread's own stack, from rbp.
#define SAVED_MASK 0
#define SAVED_R10 32
#define SAVED_RDI 64
#define SAVED_RSI 72
#define SAVED_RDX 80
#define SAVED_RAX 104
#define SAVED_RESUME 120

// glibc's `cancelhandling` in a thread's control block, and its bit for asynchronous cancellation.
#define CANCEL_FLAGS 0x308
#define CANCELS_AT_ONCE 2
