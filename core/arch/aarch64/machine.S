// What machine.h and signal_context.h declare.
#include <sys/syscall.h>

#include "core/arch/common/functions.inc"

        .text
        begin   stacktap_call_on_stack
        stp     x29, x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x29, -16
        .cfi_offset x30, -8
        mov     x29, sp
        .cfi_def_cfa_register x29
        mov     sp, x2
        blr     x1
        mov     sp, x29
        ldp     x29, x30, [sp], #16
        .cfi_def_cfa sp, 0
        .cfi_restore x29
        .cfi_restore x30
        ret
        end     stacktap_call_on_stack

// The compiler calls these two of its own accord. The target's may be a sanitizer's, which is not safe in a handler.
        begin   memcpy
        mov     x3, x0
1:      cmp     x2, #16
        b.lo    3f
        ldp     x4, x5, [x1], #16
        stp     x4, x5, [x3], #16
        sub     x2, x2, #16
        b       1b
2:      ldrb    w4, [x1], #1
        strb    w4, [x3], #1
3:      subs    x2, x2, #1
        b.hs    2b
        ret
        end     memcpy

        begin   memset
        mov     x3, x0
        dup     v0.16b, w1
1:      cmp     x2, #16
        b.lo    3f
        str     q0, [x3], #16
        sub     x2, x2, #16
        b       1b
2:      strb    w1, [x3], #1
3:      subs    x2, x2, #1
        b.hs    2b
        ret
        end     memset

// Unwinders know these two instructions, and look at them only if no CFI covers the one before.
        nop
        .globl  stacktap_return_from_signal
        .hidden stacktap_return_from_signal
stacktap_return_from_signal:
        mov     x8, #SYS_rt_sigreturn
        svc     #0

        begin   stacktap_relay_entries
        .set    index, 0
        .rept   128
        mov     w3, #index
        b       1f
        .set    index, index + 1
        .endr
        // Without SA_SIGINFO, the kernel passes only the signal. It is the caller if the way back is a signal's.
1:      ldr     w16, [x30]
        mov     w17, #0x1168            // mov x8, #SYS_rt_sigreturn
        movk    w17, #0xd280, lsl #16
        cmp     w16, w17
        b.ne    2f
        mov     x1, sp
        add     x2, sp, #128
2:      b       stacktap_relay
        end     stacktap_relay_entries

#define SAVED(number) [x2, #184 + 8 * number]  // In `ucontext_t`.
        begin   stacktap_enter_frame
        mov     x30, x5
        mov     x29, x6
        mov     sp, x1
        .cfi_def_cfa sp, 0
        mov     x9, x0
        mov     x16, x3
        // A handler may read a global register variable.
        ldp     x18, x19, SAVED(18)
        ldp     x20, x21, SAVED(20)
        ldp     x22, x23, SAVED(22)
        ldp     x24, x25, SAVED(24)
        ldp     x26, x27, SAVED(26)
        ldr     x28, SAVED(28)
        stur    x4, [sp, #-8]           // Every signal is blocked until the kernel has read it.
        mov     x0, #2                  // SIG_SETMASK
        sub     x1, sp, #8
        mov     x2, #0
        mov     x3, #8
        mov     x8, #SYS_rt_sigprocmask
        svc     #0
        mov     x0, x9
        mov     x1, sp
        add     x2, sp, #128
        br      x16
        end     stacktap_enter_frame

        .section .note.GNU-stack, "", %progbits
