// A library whose addresses the symbol tests name.

#ifdef __x86_64__
#define JUMP_TO_GETPID "jmp getpid@PLT"
#else
#define JUMP_TO_GETPID "b getpid"
#endif

// What a compiler would not write: aliases, code outside every symbol, and a bare jump to a stub.
asm(R"(
  .text
  .globl __subject_aliased, subject_aliased
  .type __subject_aliased, @function
  .type subject_aliased, @function
  .type sa, @function
__subject_aliased:
subject_aliased:
sa:
  .cfi_startproc
  ret
  .cfi_endproc
  .size __subject_aliased, 1
  .size subject_aliased, 1
  .size sa, 1
.Lgap:
  nop
  nop
  .data
  .globl subject_gap
subject_gap:
  .quad .Lgap + 1
  .text
  .globl subject_tail_call
  .type subject_tail_call, @function
subject_tail_call:
)" JUMP_TO_GETPID R"(
  .size subject_tail_call, . - subject_tail_call
)");

namespace subject {
static int hidden(int value) { return value * value + 1; }
}  // namespace subject

extern "C" void* subject_hidden_address() { return reinterpret_cast<void*>(&subject::hidden); }
