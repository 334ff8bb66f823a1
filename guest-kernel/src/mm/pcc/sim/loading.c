// SPDX-License-Identifier: GPL-2.0
/*
 * Clears pages with a loop of stores while the workloads load.
 *
 * QEMU goes back to its main loop for each pass of a repeated string
 * instruction, so clearing pages that way would take most of a load. The first
 * instruction of clear_page_rep() therefore becomes a jump to Linux's own loop.
 * It is put back before anything is measured, and so the measured kernel runs
 * no extra instruction.
 */
#include <linux/memory.h>

#include <asm/text-patching.h>

#include "sim.h"

void pcc_set_loading(bool on)
{
	static u8 original[JMP32_INSN_SIZE];
	static bool loading;
	u8 jump[JMP32_INSN_SIZE];

	guard(mutex)(&text_mutex);
	if (on == loading)
		return;
	loading = on;
	if (on)
		memcpy(original, (void *)clear_page_rep, sizeof(original));
	__text_gen_insn(jump, JMP32_INSN_OPCODE, clear_page_rep, clear_page_orig, sizeof(jump));
	text_poke_bp(clear_page_rep, on ? jump : original, sizeof(jump), jump);
}
