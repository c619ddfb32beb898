/* What the context switches share. Every machine assembles each of their files. */

.macro function name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro alias name, original
    .globl \name
    .hidden \name
    .set \name, \original
.endm

#ifdef __aarch64__
    /* One object without this note, even an empty one, turns BTI off for the whole program. Signed
     * return addresses are safe too: the key is the process's, and a frame keeps its stack pointer.
     */
    .section .note.gnu.property, "a"
    .p2align 3
    .word 4, 16, 5 /* the sizes of name and value; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .word 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
#endif

    .section .note.GNU-stack, "", %progbits
    .text
