/* The context switch for AAPCS64.
 *
 * A suspended stack holds, upwards: x19-x30, d8-d15 and FPCR. Its property note leaves out the
 * guarded control stack, which a switch would break, so a program that links it runs without. */
#include "lib/assembly.inc"

#ifdef __aarch64__

#define FRAME 176

.macro each_pair instruction
    \instruction x19, x20, [sp, #0]
    \instruction x21, x22, [sp, #16]
    \instruction x23, x24, [sp, #32]
    \instruction x25, x26, [sp, #48]
    \instruction x27, x28, [sp, #64]
    \instruction x29, x30, [sp, #80]
    \instruction d8, d9, [sp, #96]
    \instruction d10, d11, [sp, #112]
    \instruction d12, d13, [sp, #128]
    \instruction d14, d15, [sp, #144]
.endm

function ms__context_swap
    hint #34 /* bti c, for a linker's veneer */
    sub sp, sp, #FRAME
    .cfi_adjust_cfa_offset FRAME
    each_pair stp
    .cfi_rel_offset x29, 80
    .cfi_rel_offset x30, 88
    mrs x9, fpcr
    str x9, [sp, #160]
    mov x10, sp
    mov sp, x1
    stlr x10, [x0]
    mov w0, w2
    ldr x10, [sp, #160]
    cmp x9, x10 /* writing FPCR is slow, and it seldom differs */
    b.eq 1f
    msr fpcr, x10
1:  each_pair ldp
    add sp, sp, #FRAME
    .cfi_adjust_cfa_offset -FRAME
    .cfi_restore x29
    .cfi_restore x30
    ret
end ms__context_swap
alias ms__context_swap_last, ms__context_swap

function ms__context_frame
    hint #34
    and x0, x0, #-16
    sub x0, x0, #FRAME
    stp x1, x2, [x0, #0]   /* x19, x20 */
    adr x9, .Lbegin
    stp xzr, x9, [x0, #80] /* x29 ends the frame chain */
    str xzr, [x0, #160]
    ret
end ms__context_frame

/* For the length of the call, its unwind table describes the suspended stack in place of its own. */
    .globl ms__context_unwinding
    .hidden ms__context_unwinding
function ms__context_unwind
    hint #34
    stp x19, x30, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    .cfi_rel_offset x19, 0
    .cfi_rel_offset x30, 8
    mov x19, x2
    .cfi_remember_state
    .cfi_def_cfa x19, FRAME
.irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    .cfi_offset \number, (\number - 19) * 8 - FRAME
.endr
    bl backtrace
ms__context_unwinding:
    .cfi_restore_state
    ldp x19, x30, [sp], #16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x19
    .cfi_restore x30
    ret
end ms__context_unwind

function ms__context_base
    .cfi_undefined x30
    nop /* unwinders look just before a return address */
.Lbegin:
    mov x0, x20
    blr x19
    brk #0
end ms__context_base

#endif
