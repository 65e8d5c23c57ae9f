// bool keeps_registers(uint64_t rounds, bool with_sve)
// A leaf that fills the registers that a call may change, and checks them again and again.
#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
#define SCRATCH x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18
        .arch   armv8-a+sve
        .text
        .globl  keeps_registers
        .type   keeps_registers, %function
keeps_registers:
        .cfi_startproc
        ldr     x2, =0x0123456789abcdef
        .irp    register, SCRATCH
        mov     \register, x2
        .endr
        .irp    n, VECTORS
        dup     v\n\().2d, x2
        tbz     w1, #0, 1f
        mov     z\n\().d, x2
        ptrue   p0.d
1:
        .endr

2:      .irp    register, SCRATCH
        cmp     \register, x2
        b.ne    4f
        .endr
        .irp    n, VECTORS
        mov     x3, v\n\().d[1]
        tbz     w1, #0, 3f
        lastb   x3, p0, z\n\().d
3:      cmp     x3, x2
        b.ne    4f
        .endr
        subs    x0, x0, #1
        b.ne    2b
        mov     w0, #1
        ret

4:      mov     w0, #0
        ret
        .cfi_endproc
        .size   keeps_registers, . - keeps_registers

        .section .note.GNU-stack, "", %progbits
