// SPDX-License-Identifier: GPL-2.0
/*
 * Reserves a block at a region's first fault, and promotes it in place when it is
 * full. This is FreeBSD's policy (Navarro and others, OSDI 2002).
 */
#include "policy.h"

static struct pcc_policy reservation = { .name = "reservation" };
PCC_POLICY(reservation, .faults = "reserve", .threshold = 512);
