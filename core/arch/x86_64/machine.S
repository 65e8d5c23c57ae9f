        .text

// void stacktap_call_on_stack(void* argument, void (*function)(void*), void* top)
        .globl  stacktap_call_on_stack
        .hidden stacktap_call_on_stack
        .type   stacktap_call_on_stack, @function
stacktap_call_on_stack:
        .cfi_startproc
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        mov     %rdx, %rsp
        call    *%rsi
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret
        .cfi_endproc
        .size   stacktap_call_on_stack, . - stacktap_call_on_stack

// The compiler calls these two of its own accord. The target's may be a sanitizer's, which is not safe in a handler.
        .globl  memcpy
        .hidden memcpy
        .type   memcpy, @function
memcpy:
        .cfi_startproc
        mov     %rdi, %rax
        mov     %rdx, %rcx
        rep movsb
        ret
        .cfi_endproc
        .size   memcpy, . - memcpy

        .globl  memset
        .hidden memset
        .type   memset, @function
memset:
        .cfi_startproc
        mov     %rdi, %r8
        mov     %esi, %eax
        mov     %rdx, %rcx
        rep stosb
        mov     %r8, %rax
        ret
        .cfi_endproc
        .size   memset, . - memset

        .section .note.GNU-stack, "", @progbits
