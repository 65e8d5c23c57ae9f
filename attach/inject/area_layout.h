// The offsets that the helper and every trampoline agree on. The assembler reads this too.
#pragma once

// The work area, which the trampoline maps and the helper fills.
#define AREA_SIZE 0x100000
#define AREA_STATE 0    // 0 until the helper has filled the area; AREA_DONE once the steps have run.
#define AREA_STEPS 8    // The address of the first step.
#define AREA_RESULT 20  // 32 bits. Unless it is 0 at the end, the first page stays mapped for the helper to read.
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
