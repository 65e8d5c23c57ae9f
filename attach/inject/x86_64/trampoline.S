// Code that the helper copies into a target. Once a thread is pointed at it, the thread finishes alone: whether or not
// the helper lives to fill the work area, it comes back to where it was with every register as it was.
// It is never changed in place, and keeps all state on the thread's stack, so any number of threads may be in it.
#include <sys/syscall.h>

#include "attach/inject/native/trampoline_layout.h"

        .data
        .macro  label name
        .globl  stacktap_trampoline_\name
stacktap_trampoline_\name:
        .endm

        .balign 16
        label   start
        .ascii  "stacktap"

// On entry the red zone has been stepped over, and the address to resume at is on top of the stack.
        label   entry
        pushfq
        .irp    register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12
        push    %\register
        .endr
        cld
        // Block all but glibc's signal 33: a thread in setuid waits for it while holding a lock that we may need.
        push    $-1
        btrq    $32, (%rsp)
        push    $0
        mov     %rsp, %rbp
        lea     8(%rbp), %rsi
        mov     %rbp, %rdx
        call    set_mask

        xor     %edi, %edi
        mov     $AREA_SIZE, %esi
        mov     $3, %edx                // PROT_READ | PROT_WRITE
        mov     $0x24022, %r10d         // MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK
        or      $-1, %r8
        xor     %r9d, %r9d
        mov     $SYS_mmap, %eax
        syscall
        label   mapped                  // The helper fills the area while the thread is stopped here.
        test    %rax, %rax
        js      2f
        mov     %rax, %rbx
        mov     %rax, %rdi
        cmpb    $AREA_READY, AREA_STATE(%rbx)
        jne     1f

        cmpb    $0, .Lhas_xsave(%rip)
        jne     5f
        fxsave64 AREA_XSAVE(%rbx)
        jmp     6f
5:      or      $-1, %eax
        or      $-1, %edx
        xsave64 AREA_XSAVE(%rbx)
6:      fninit
        lea     AREA_SIZE(%rbx), %rsp
        mov     AREA_STEPS(%rbx), %rdi
        call    stacktap_trampoline_run_steps
        mov     %rbp, %rsp
        cmpb    $0, .Lhas_xsave(%rip)
        jne     5f
        fxrstor64 AREA_XSAVE(%rbx)
        jmp     6f
5:      or      $-1, %eax
        or      $-1, %edx
        xrstor64 AREA_XSAVE(%rbx)

6:      mov     %rbx, %rdi
        mov     $AREA_SIZE, %esi
        cmpl    $0, AREA_RESULT(%rbx)
        je      1f
        movb    $AREA_DONE, AREA_STATE(%rbx)
        add     $0x1000, %rdi
        sub     $0x1000, %esi
1:      mov     $SYS_munmap, %eax
        syscall

        // Before glibc 2.41, a signal cancels a thread that sleeps in a call. If one is pending, it must not arrive here,
        // where no unwind table leads to the program's destructors. So the program's own `syscall` instruction is made
        // to restore the mask. The handler does not return.
2:      lea     8(%rbp), %rdi
        mov     $8, %esi
        mov     $SYS_rt_sigpending, %eax
        syscall
        or      SAVED_MASK(%rbp), %eax
        not     %eax
        test    %eax, 8(%rbp)           // Signal 32 is the sign bit.
        jns     3f
        testb   $CANCELS_AT_ONCE, %fs:CANCEL_FLAGS
        jz      3f
        mov     SAVED_RESUME(%rbp), %rax
        cmpw    $0x050f, (%rax)
        jne     3f
        movq    $SYS_rt_sigprocmask, SAVED_RESULT(%rbp)
        movq    $2, SAVED_RDI(%rbp)
        mov     %rbp, SAVED_RSI(%rbp)
        movq    $0, SAVED_RDX(%rbp)
        movq    $8, SAVED_R10(%rbp)
        jmp     4f

3:      mov     %rbp, %rsi
        xor     %edx, %edx
        call    set_mask
4:      add     $16, %rsp
        .irp    register, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
        pop     %\register
        .endr
        popfq
        ret     $128

set_mask:
        mov     $2, %edi                // SIG_SETMASK
        mov     $8, %r10d
        mov     $SYS_rt_sigprocmask, %eax
        syscall
        ret

// int run_steps(Step* first)
        label   run_steps
        push    %r12
        lea     -STEP_SIZE(%rdi), %r12
1:      add     $STEP_SIZE, %r12
        xor     %eax, %eax
        cmp     %rax, STEP_RESULT(%r12)
        je      2f
        mov     STEP_CONDITION(%r12), %rcx
        cmp     %rax, (%rcx)
        je      1b
        .set    offset, STEP_ARGUMENTS
        .irp    register, rdi, rsi, rdx, rcx, r8, r9
        mov     offset(%r12), %\register
        .set    offset, offset + 8
        .endr
        call    *STEP_FUNCTION(%r12)
        add     STEP_ADDEND(%r12), %rax
        mov     STEP_RESULT(%r12), %rcx
        mov     %rax, (%rcx)
        jmp     1b
2:      pop     %r12
        ret

// Finishes a transfer that the stop cut short. The registers hold the call for the rest; on the stack are the count
// so far, the first call's second and third arguments, the address to resume at, and then the red zone.
        syscall
        label   after_transfer
        pop     %rcx
        pop     %rsi
        pop     %rdx
        test    %rax, %rax
        jns     1f
        xor     %eax, %eax
1:      add     %rcx, %rax
        ret     $128

// The helper sets it before it copies this code. Asking the CPU from here would kill a thread that traps `cpuid`.
        label   has_xsave
.Lhas_xsave:
        .byte   0

        .balign 8
        label   end

// A model for the stubs that follow the code: one stands in for a return address, which is stored after it.
        label   stub
        lea     -128(%rsp), %rsp
        pushq   1f(%rip)
        .byte   0xe9                    // jmp to the entry; the helper fills in the distance.
        .long   0
1:      .quad   0
        label   stub_end

        .section .note.GNU-stack, "", @progbits
