// SPDX-License-Identifier: GPL-2.0
/* All of policy.h, for policies that are modules. */
#define pr_fmt(fmt) "pcc: " fmt

#include <linux/export.h>

#include "policy.h"

int pcc_check_version(unsigned int version)
{
	if (version == PCC_POLICY_VERSION)
		return 0;
	pr_err("the module was built for policy interface %u, and this is %u\n",
	       version, PCC_POLICY_VERSION);
	return -EPROTO;
}
EXPORT_SYMBOL_GPL(pcc_check_version);

/* The rest are listed here so that the interface can be read in one place. */
EXPORT_SYMBOL_GPL(pcc_register_policy);
EXPORT_SYMBOL_GPL(pcc_add_tunable);
EXPORT_SYMBOL_GPL(pcc_add_counter);
EXPORT_SYMBOL_GPL(regions_to_promote);
EXPORT_SYMBOL_GPL(promotion_policy);
EXPORT_SYMBOL_GPL(pcc_list_add);
EXPORT_SYMBOL_GPL(pcc_rank);
EXPORT_SYMBOL_GPL(pcc_promote);
EXPORT_SYMBOL_GPL(pcc_promote_best);
EXPORT_SYMBOL_GPL(pcc_demote);
EXPORT_SYMBOL_GPL(pcc_zero_subpages);
EXPORT_SYMBOL_GPL(pcc_trim);
EXPORT_SYMBOL_GPL(pcc_reserve);
EXPORT_SYMBOL_GPL(pcc_unreserve);
EXPORT_SYMBOL_GPL(pcc_scan);
EXPORT_SYMBOL_GPL(pcc_activity);
EXPORT_SYMBOL_GPL(pcc_memo);
EXPORT_SYMBOL_GPL(pcc_forget_before);
EXPORT_SYMBOL_GPL(pcc_advise_giant);
EXPORT_SYMBOL_GPL(pcc_prezero);
