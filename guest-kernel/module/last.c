// SPDX-License-Identifier: GPL-2.0
/* The null pointer that ends the list of a policy's pcc_initcall()s, and the policy's text. */
#include <linux/init.h>

static const initcall_t last __used __section(".init.pcc");

/* pccsim reads the declarations of a module from this, as it does those of a C file. */
asm(".pushsection .pcc_source\n"
	".incbin \"policy.c\"\n"
	".popsection");
