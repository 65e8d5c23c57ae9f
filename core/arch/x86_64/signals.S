// Ways into and out of signal handlers. signal_context.h and machine.h describe them.
#include <sys/syscall.h>

#include "core/arch/common/functions.inc"

        .text
        begin   stacktap_return_from_signal
        mov     $SYS_rt_sigreturn, %rax
        syscall
        end     stacktap_return_from_signal

        .balign 16
        begin   stacktap_relay_entries
        .set    index, 0
        .rept   128
        mov     $index, %ecx
        jmp     stacktap_relay
        .balign 16
        .set    index, index + 1
        .endr
        end     stacktap_relay_entries

#define SAVED(slot) (40 + 8 * slot)(%rdx)  // In `ucontext_t`.
        begin   stacktap_enter_handler
        lea     -8(%rdx), %rsp
        mov     %r8, -8(%rsp)
        mov     %edi, %r8d
        mov     %rsi, %r9
        mov     %rcx, %rbx
        mov     $2, %edi                // SIG_SETMASK
        lea     -8(%rsp), %rsi
        xor     %edx, %edx
        mov     $8, %r10d
        mov     $SYS_rt_sigprocmask, %eax
        syscall
        mov     %r8d, %edi
        mov     %r9, %rsi
        lea     8(%rsp), %rdx
        mov     %rbx, %r11
        // A handler may follow the frame pointer, or read a global register variable.
        mov     SAVED(4), %r12
        mov     SAVED(5), %r13
        mov     SAVED(6), %r14
        mov     SAVED(7), %r15
        mov     SAVED(10), %rbp
        mov     SAVED(11), %rbx
        jmp     *%r11
        end     stacktap_enter_handler

        .macro  save value
        push    \value
        .cfi_adjust_cfa_offset 8
        .endm

        .macro  restore register
        pop     \register
        .cfi_adjust_cfa_offset -8
        .endm

// The registers are as `io_uring_enter` left them, so RCX holds the way back and R11 the flags. Like that call, this
// changes only those two and RAX.
        begin   stacktap_wait_in_ring_again
        .cfi_def_cfa_offset 0
        .cfi_register %rip, %rcx
        lea     -128(%rsp), %rsp
        .cfi_adjust_cfa_offset 128
        save    %rcx
        .cfi_rel_offset %rip, 0
        save    %r11
        save    %rsi
        xor     %esi, %esi
        cmp     $1, %edx
        jbe     1f
        test    $8, %r10b               // IORING_ENTER_EXT_ARG
        jnz     1f

        // A timeout request ends a wait for several completions, and may have ended the first call. So this wait lasts
        // over 100 ms only if nothing has completed.
        save    %r8
        save    %r9
        save    %r10
        save    $100000000
        save    $0
        save    %rsp                    // With the next two, a `struct io_uring_getevents_arg`.
        mov     %r9d, %r9d
        save    %r9
        save    %r8
        mov     %rsp, %r8
        mov     $24, %r9d
        or      $8, %r10d
        mov     $SYS_io_uring_enter, %eax
        syscall
        add     $40, %rsp
        .cfi_adjust_cfa_offset -40
        restore %r10
        restore %r9
        restore %r8
        cmp     $-62, %rax              // ETIME
        jne     2f

1:      mov     $SYS_io_uring_enter, %eax
        syscall
2:      restore %rsi
        test    %esi, %esi
        jz      3f
        mov     %esi, %eax              // What was submitted is the result, however the wait ends.
3:      popfq
        .cfi_adjust_cfa_offset -8
        restore %rcx
        .cfi_register %rip, %rcx
        lea     128(%rsp), %rsp
        .cfi_adjust_cfa_offset -128
        jmp     *%rcx
        end     stacktap_wait_in_ring_again

        .section .note.GNU-stack, "", @progbits
