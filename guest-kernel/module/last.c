// SPDX-License-Identifier: GPL-2.0
/* The null pointer that ends the list of a policy's pcc_initcall()s. */
#include <linux/init.h>

static const initcall_t last __used __section(".init.pcc");
