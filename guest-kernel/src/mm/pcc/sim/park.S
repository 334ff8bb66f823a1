/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Saves a core's registers for a hand-off, and loads them in the parked guest,
 * whose cores spin waiting for a snapshot. handoff.c explains the hand-off, and
 * defines struct pcc_context.
 */
#include <linux/linkage.h>
#include <linux/objtool.h>

#include <asm/msr-index.h>

#define CONTEXT_SP	0
#define CONTEXT_CR3	8
#define CONTEXT_GS_BASE	16

	.text

/*
 * bool pcc_suspend(struct pcc_context *c, void (*wait)(void))
 *
 * Returns false after wait(), and true in the machine that takes the guest over.
 */
SYM_FUNC_START(pcc_suspend)
	push	%rbp
	push	%rbx
	push	%r12
	push	%r13
	push	%r14
	push	%r15
	mov	%rsp, CONTEXT_SP(%rdi)
	call	*%rsi
	xor	%eax, %eax
.Lreturn:
	pop	%r15
	pop	%r14
	pop	%r13
	pop	%r12
	pop	%rbx
	pop	%rbp
	RET
SYM_FUNC_END(pcc_suspend)
STACK_FRAME_NON_STANDARD pcc_suspend

/*
 * void pcc_park(struct pcc_context *c, u32 msr, u32 value)
 *
 * All of memory changes during the loop, which therefore uses no stack.
 */
SYM_FUNC_START(pcc_park)
	mov	%esi, %ecx
	mov	%edx, %eax
	xor	%edx, %edx
	wrmsr
1:	cmpq	$0, CONTEXT_SP(%rdi)
	je	1b

	mov	CONTEXT_CR3(%rdi), %rax
	mov	%rax, %cr3
	mov	$MSR_GS_BASE, %ecx
	mov	CONTEXT_GS_BASE(%rdi), %eax
	mov	CONTEXT_GS_BASE + 4(%rdi), %edx
	wrmsr
	mov	CONTEXT_SP(%rdi), %rsp
	mov	$1, %eax
	jmp	.Lreturn
SYM_FUNC_END(pcc_park)
STACK_FRAME_NON_STANDARD pcc_park
