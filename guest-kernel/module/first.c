// SPDX-License-Identifier: GPL-2.0
/*
 * The entry point of the module that is built from a user's policy. The linker
 * puts the policy's pcc_initcall()s between 'first' and the null pointer in
 * last.c.
 */
#include <linux/module.h>

#include "policy.h"

static const initcall_t first __used __section(".init.pcc");

static int __init user_policy_init(void)
{
	const initcall_t *call = &first;
	int err = pcc_check_version(PCC_POLICY_VERSION);

	OPTIMIZER_HIDE_VAR(call);
	while (!err && *++call)
		err = (*call)();
	return err;
}
module_init(user_policy_init);

MODULE_DESCRIPTION("A huge-page policy");
MODULE_LICENSE("GPL");
