/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The functions that our patches to Linux call. The driver never includes this,
 * so that none of its folders sees those above it. Policies use mm/pcc/policy.h.
 */
#ifndef _LINUX_PCC_H
#define _LINUX_PCC_H

#include <linux/pcc/alloc.h>
#include <linux/pcc/core.h>
#include <linux/pcc/hw.h>
#include <linux/pcc/ops.h>

#endif /* _LINUX_PCC_H */
