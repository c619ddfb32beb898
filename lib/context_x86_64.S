/* The context switch for the System V x86-64 ABI.
 *
 * A suspended stack holds, upwards: MXCSR and the x87 control word, r15, r14, r13, r12, rbx, rbp and
 * the return address. The file has no CET property note, so a program that links it runs without a
 * shadow stack, which a switch would break. */
#include "lib/assembly.inc"

#ifdef __x86_64__

.macro save register
    pushq \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    popq \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

function ms__context_swap
    /* First, into the red zone, because these stores are slow to be read back. */
    stmxcsr -56(%rsp)
    fnstcw -52(%rsp)
    movq (%rsp), %r8
    save %rbp
    save %rbx
    save %r12
    save %r13
    save %r14
    save %r15
    subq $8, %rsp
    .cfi_adjust_cfa_offset 8
    movl (%rsp), %r9d
    movzwl 4(%rsp), %ecx
    movq %rsp, %rax
    movq %rsi, %rsp
    movq %rax, (%rdi)
    movl %edx, %eax
    /* Changing the control registers is slow, and they seldom differ. Bits 0-5 are only status. */
    xorl (%rsp), %r9d
    andl $-64, %r9d
    xorw 4(%rsp), %cx
    orl %ecx, %r9d
    jnz 3f
    .cfi_remember_state
1:  addq $8, %rsp
    .cfi_adjust_cfa_offset -8
    restore %r15
    restore %r14
    restore %r13
    restore %r12
    restore %rbx
    restore %rbp
    /* A return is predicted to go where this call came from, and a jump by where it went before. */
    cmpq (%rsp), %r8
    jne 2f
    ret
2:  popq %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    notrack jmp *%rcx
    .cfi_restore_state
3:  fnclex /* or unmasking a trap would raise another context's exception */
    ldmxcsr (%rsp)
    fldcw 4(%rsp)
    jmp 1b
end ms__context_swap
alias ms__context_swap_last, ms__context_swap

function ms__context_frame
    andq $-16, %rdi
    leaq -80(%rdi), %rax
    movl $0x1f80, (%rax) /* the control words that a process starts with */
    movl $0x037f, 4(%rax)
    movq %rsi, 32(%rax)  /* r12 */
    movq %rdx, 40(%rax)  /* rbx */
    movq $0, 48(%rax)    /* rbp: the end of the frame chain */
    leaq .Lbegin(%rip), %rcx
    movq %rcx, 56(%rax)
    ret
end ms__context_frame

/* For the length of the call, its unwind table describes the suspended stack in place of its own. */
    .globl ms__context_unwinding
    .hidden ms__context_unwinding
function ms__context_unwind
    save %rbx
    movq %rdx, %rbx
    .cfi_remember_state
    .cfi_def_cfa %rbx, 64
    .cfi_offset %rbp, -16
    .cfi_offset %rbx, -24
    .cfi_offset %r12, -32
    .cfi_offset %r13, -40
    .cfi_offset %r14, -48
    .cfi_offset %r15, -56
    call backtrace@PLT
ms__context_unwinding:
    .cfi_restore_state
    restore %rbx
    ret
end ms__context_unwind

function ms__context_base
    .cfi_undefined %rip
    nop /* unwinders look one byte before a return address */
.Lbegin:
    movq %rbx, %rdi
    call *%r12
    ud2
end ms__context_base

#endif
