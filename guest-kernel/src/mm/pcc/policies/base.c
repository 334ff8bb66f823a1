// SPDX-License-Identifier: GPL-2.0
/* Uses only 4KB pages. */
#include "policy.h"

static struct pcc_policy base = { .name = "base" };
PCC_POLICY(base, .ignores = "os.fault os.budget");
