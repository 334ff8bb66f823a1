/* SPDX-License-Identifier: GPL-2.0 */
/* What the rest of the driver may ask of the PCC hardware. */
#ifndef _MM_PCC_HW_H
#define _MM_PCC_HW_H

#include <linux/mm.h>
#include <linux/pcc/hw.h>

#include "pcc_abi.h"

/* device.c */
extern struct wait_queue_head pcc_dump_wait;
struct pcc_area *pcc_area(int cpu);
bool pcc_dump_waiting(int cpu);
void pcc_device_start(u64 control, unsigned int period);
void pcc_device_stop(void);
void pcc_device_request_dumps(void);
void pcc_device_acknowledge(unsigned int period);
u64 pcc_expected_sequence(int cpu);

/* dump.c */
enum pcc_dump_verdict {
	PCC_DUMP_GOOD,
	PCC_DUMP_CORRUPT,
	PCC_DUMP_STALE,
	PCC_DUMP_OVERSIZED,
};

enum pcc_dump_verdict pcc_check_dump(const struct pcc_area *area, u64 sequence);
u64 pcc_estimate_walks(const struct pcc_table *table, u32 count);

/* sampler.c */
typedef void (*pcc_handler_t)(void);
int pcc_sampler_start(unsigned int kind, u32 period, u16 records, pcc_handler_t handle);
void pcc_sampler_stop(void);
void pcc_read_samples(void (*visit)(const struct pcc_sample *sample));

#endif /* _MM_PCC_HW_H */
