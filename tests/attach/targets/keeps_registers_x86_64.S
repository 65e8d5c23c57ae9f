// bool keeps_registers(uint64_t rounds, bool with_avx)
// A leaf that fills its red zone and the registers that a call may change, and checks them again and again.
        .text
        .globl  keeps_registers
        .type   keeps_registers, @function
keeps_registers:
        .cfi_startproc
        movabs  $0x0123456789abcdef, %rdx
        .irp    register, rcx, r8, r9, r10, r11
        mov     %rdx, %\register
        .endr
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        mov     %rdx, -8 - 8 * \n(%rsp)
        movq    %rdx, %xmm\n
        test    %sil, %sil
        jz      1f
        vpbroadcastq %xmm\n, %ymm\n
1:
        .endr

2:      .irp    register, rcx, r8, r9, r10, r11
        cmp     %rdx, %\register
        jne     4f
        .endr
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        cmp     %rdx, -8 - 8 * \n(%rsp)
        jne     4f
        .endr
        test    %sil, %sil
        jnz     3f
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movq    %xmm\n, %rax
        cmp     %rdx, %rax
        jne     4f
        .endr
        dec     %rdi
        jnz     2b
        mov     $1, %eax
        ret

        // Each round turns every register by one lane, so that all four lanes come to be looked at.
3:      .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vpermq  $0x39, %ymm\n, %ymm\n
        vmovq   %xmm\n, %rax
        cmp     %rdx, %rax
        jne     4f
        .endr
        dec     %rdi
        jnz     2b
        vzeroupper
        mov     $1, %eax
        ret

4:      xor     %eax, %eax
        ret
        .cfi_endproc
        .size   keeps_registers, . - keeps_registers

        .section .note.GNU-stack, "", @progbits
