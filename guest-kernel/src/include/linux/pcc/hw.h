/* SPDX-License-Identifier: GPL-2.0 */
/* What Linux asks of the PCC itself. mm/pcc/hw defines it. */
#ifndef _LINUX_PCC_HW_H
#define _LINUX_PCC_HW_H

#include <linux/types.h>

struct seq_file;

bool pcc_present(void);
void pcc_show_interrupts(struct seq_file *p, int prec);

#endif /* _LINUX_PCC_HW_H */
