// Code that the helper copies into a target. Once a thread is pointed at it, the thread finishes alone: whether or not
// the helper lives to fill the work area, it comes back to where it was with every register as it was.
// It is never changed in place, and keeps all state on the thread's stack, so any number of threads may be in it.
//
// A jump needs a register, so only `rt_sigreturn` can restore them all. The helper has put a frame for it on the stack.
#include <sys/syscall.h>

#include "attach/inject/native/trampoline_layout.h"

        .section .rodata
        .macro  label name
        .globl  stacktap_trampoline_\name
stacktap_trampoline_\name:
        .endm

        .macro  system_call number
        mov     x8, #\number
        svc     #0
        .endm

        .balign 16
        label   start
        .ascii  "stacktap"

        label   entry
        bl      work
        // `rt_sigreturn` makes the kernel forget a timed sleep. The call that resumes one takes no arguments, so x0 can
        // hold the way there. A cancellation must not arrive here, where no unwind table leads to the program's
        // destructors, and it ends the sleep anyway.
        ldr     x0, [sp, #SAVED_RESULT]
        ldr     x1, [sp, #SAVED_RESUME]
        ldr     x8, [sp, #SAVED_RESULT + 8 * 8]
        cmp     x0, x1                  // The helper's mark for such a call, which the agent's EINTR replaces.
        mov     x2, #SYS_restart_syscall
        ccmp    x8, x2, #0, eq
        b.ne    return_from_signal
        mov     x0, sp
        mov     x1, #8
        system_call SYS_rt_sigpending
        ldr     w0, [sp]
        ldr     w1, [sp, #SAVED_MASK]
        bic     w0, w0, w1
        tbnz    w0, #31, return_from_signal

        bl      restore_mask
        ldr     w0, [sp, #SAVED_FPSR]
        msr     fpsr, x0
        add     x0, sp, #SAVED_VECTORS
        ld1     {v0.16b-v3.16b}, [x0], #64
        ld1     {v4.16b-v7.16b}, [x0], #64
        ld1     {v8.16b-v11.16b}, [x0], #64
        ld1     {v12.16b-v15.16b}, [x0], #64
        ld1     {v16.16b-v19.16b}, [x0], #64
        ld1     {v20.16b-v23.16b}, [x0], #64
        ld1     {v24.16b-v27.16b}, [x0], #64
        ld1     {v28.16b-v31.16b}, [x0]
        ldr     x0, [sp, #SAVED_FLAGS]
        msr     nzcv, x0
        add     x0, sp, #SAVED_RESULT
        .macro  reload first, second
        ldp     x\first, x\second, [x0, #8 * \first]
        .endm
        reload  1, 2
        reload  3, 4
        reload  5, 6
        reload  7, 8
        reload  9, 10
        reload  11, 12
        reload  13, 14
        reload  15, 16
        reload  17, 18
        reload  19, 20                  // The steps have kept the next eight.
        reload  29, 30
        ldr     x0, [sp, #SAVED_RESUME]
        ldr     x8, [sp, #SAVED_SP]
        mov     sp, x8
        mov     x8, #SYS_restart_syscall
        ret     x0

// Finishes a transfer that the stop cut short. The registers hold the call for the rest, and the frame the count so far.
        svc     #0
        label   after_transfer
        bic     x0, x0, x0, asr #63
        ldr     x1, [sp, #SAVED_RESULT]
        add     x0, x0, x1
        str     x0, [sp, #SAVED_RESULT]
        mov     x1, #0
        add     x2, sp, #SAVED_MASK
        bl      set_mask
return_from_signal:
        system_call SYS_rt_sigreturn

// A function of glibc's has returned to a stub, which left its true return address in x17.
        label   after_return
        sub     sp, sp, #SAVED_MASK + 8
        stp     x0, x17, [sp, #16]
        stp     x19, x20, [sp, #32]
        mrs     x0, fpsr
        stp     x29, x0, [sp, #48]
        bl      work
        bl      restore_mask
        ldp     x29, x0, [sp, #48]
        msr     fpsr, x0
        ldp     x19, x20, [sp, #32]
        ldp     x0, x30, [sp, #16]
        add     sp, sp, #SAVED_MASK + 8
        ret

// Blocks signals, and runs the steps. It changes x19, x20 and x29 too.
work:   mov     x29, sp
        mov     x20, x30
        // All but glibc's signal 33: a thread in setuid waits for it while holding a lock that we may need.
        mov     x0, #~(1 << 32)
        str     x0, [sp]
        mov     x1, sp
        add     x2, sp, #SAVED_MASK
        bl      set_mask

        mov     x0, #0
        mov     x1, #AREA_SIZE
        mov     x2, #3                  // PROT_READ | PROT_WRITE
        mov     x3, #0x4022             // MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE
        movk    x3, #2, lsl #16         // MAP_STACK
        mov     x4, #-1
        mov     x5, #0
        system_call SYS_mmap
        label   mapped                  // The helper fills the area while the thread is stopped here.
        tbnz    x0, #63, 2f
        mov     x19, x0
        ldrb    w2, [x19, #AREA_STATE]
        cmp     w2, #AREA_READY
        b.ne    1f

        add     sp, x19, #AREA_SIZE
        ldr     x0, [x19, #AREA_STEPS]
        bl      run_steps
        mov     sp, x29

        mov     x0, x19
        mov     x1, #AREA_SIZE
        ldr     w2, [x19, #AREA_RESULT]
        cbz     w2, 1f
        mov     w2, #AREA_DONE
        stlrb   w2, [x19]
        add     x0, x0, #AREA_KEPT
        sub     x1, x1, #AREA_KEPT
1:      system_call SYS_munmap
2:      ret     x20

restore_mask:
        add     x1, sp, #SAVED_MASK
        mov     x2, #0
set_mask:
        mov     x0, #2                  // SIG_SETMASK
        mov     x3, #8
        system_call SYS_rt_sigprocmask
        ret

// int run_steps(Step* first)
        label   run_steps
run_steps:
        hint    34                      // bti c: `clone` calls it through a register.
        stp     x19, x30, [sp, #-16]!
        sub     x19, x0, #STEP_SIZE
1:      add     x19, x19, #STEP_SIZE
        ldr     x0, [x19, #STEP_RESULT]
        cbz     x0, 2f
        ldr     x0, [x19, #STEP_CONDITION]
        ldr     x0, [x0]
        cbz     x0, 1b
        ldp     x16, x0, [x19, #STEP_FUNCTION]
        ldp     x1, x2, [x19, #STEP_ARGUMENTS + 8]
        ldp     x3, x4, [x19, #STEP_ARGUMENTS + 24]
        ldr     x5, [x19, #STEP_ARGUMENTS + 40]
        blr     x16
        ldp     x1, x2, [x19, #STEP_RESULT]
        add     x0, x0, x2
        str     x0, [x1]
        b       1b
2:      ldp     x19, x30, [sp], #16
        ret

        .balign 8
        label   end

// A model for the stubs that follow the code: one stands in for a return address, which is stored after it.
        label   stub
        ldr     x17, 1f
        .long   0                       // The helper puts a branch to `after_return` here.
1:      .quad   0
        label   stub_end

        .section .note.GNU-stack, "", %progbits
