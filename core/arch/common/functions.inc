// What stands around a hidden function in assembly.

        .macro  begin name
        .globl  \name
        .hidden \name
        .type   \name, %function
        .balign 4
\name:
        .cfi_startproc
        .endm

        .macro  end name
        .cfi_endproc
        .size   \name, . - \name
        .endm
