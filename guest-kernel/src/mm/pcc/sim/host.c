// SPDX-License-Identifier: GPL-2.0
/* Requests to the simulator. They take no guest time, and leave no state in a device. */
#include <linux/panic_notifier.h>
#include <linux/uio.h>

#include <asm/msr.h>

#include "sim.h"

/* Carries out @request, which must be in the direct map, and returns its result. */
long pcc_host_call(struct pcc_host_request *request)
{
	request->result = -ENODEV;
	/* The simulator reads the request straight from memory. */
	mb();
	wrmsrl(PCC_MSR_HOST, __pa(request));
	/* It writes the answer in the same way. */
	mb();
	return request->result;
}

/* Sends a request that needs no answer. It allocates nothing, so it works in a panic. */
void pcc_host_signal(u32 op, u64 value)
{
	static struct pcc_host_request request;

	request.op = op;
	request.offset = value;
	pcc_host_call(&request);
}

/* Moves one batch of pages. Returns the bytes moved. */
static long transfer_batch(struct pcc_host_request *request, struct iov_iter *iter)
{
	struct page *array[32], **pages = array;
	size_t offset, left;
	long bytes, done;
	unsigned int i;

	bytes = iov_iter_extract_pages(iter, &pages, SIZE_MAX, ARRAY_SIZE(array), 0,
				       &offset);
	if (bytes <= 0)
		return bytes;
	for (i = 0, left = bytes; left; i++, offset = 0) {
		request->spans[i].address = PFN_PHYS(page_to_pfn(pages[i])) + offset;
		request->spans[i].length = min(left, PAGE_SIZE - offset);
		left -= request->spans[i].length;
	}
	request->nr_spans = i;
	done = pcc_host_call(request);
	if (iov_iter_extract_will_pin(iter))
		unpin_user_pages_dirty_lock(pages, i, request->op == PCC_HOST_READ);
	iov_iter_revert(iter, bytes - max(done, 0L));
	return done;
}

/* Carries out a read or write request at @pos, which it advances. */
ssize_t pcc_host_transfer(struct pcc_host_request *request, struct iov_iter *iter,
			  loff_t *pos)
{
	loff_t start = *pos;
	long done = 0;

	while (iov_iter_count(iter)) {
		request->offset = *pos;
		done = transfer_batch(request, iter);
		if (done <= 0)
			break;
		*pos += done;
		cond_resched();
	}
	return *pos - start ?: done;
}

/* Tells the simulator which account to charge the current task's kernel time to. */
void pcc_activity(unsigned int activity)
{
	current->pcc_activity = activity & ~PCC_ACTIVITY_NEW_ROUND;
	wrmsrl(PCC_MSR_ACTIVITY, activity);
}

void pcc_switch_activity(const struct task_struct *next)
{
	wrmsrl(PCC_MSR_ACTIVITY, next->pcc_activity);
}

DEFINE_STATIC_KEY_FALSE(pcc_timing_faults);

/* Writing 1 turns fault-times.h on, which adds about a dozen instructions to each fault. */
static ssize_t time_faults_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	if (!sysfs_streq(buf, "1") || !pcc_present())
		return -EINVAL;
	static_branch_enable(&pcc_timing_faults);
	return count;
}
PCC_FILE(time_faults, WO);

static int report_panic(struct notifier_block *block, unsigned long event, void *text)
{
	pcc_host_signal(PCC_HOST_EXIT, PCC_EXIT_PANIC);
	return NOTIFY_DONE;
}

static int __init pcc_host_init(void)
{
	static struct notifier_block block = { .notifier_call = report_panic };

	if (pcc_present())
		atomic_notifier_chain_register(&panic_notifier_list, &block);
	return 0;
}
subsys_initcall(pcc_host_init);
