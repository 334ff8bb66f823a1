// SPDX-License-Identifier: GPL-2.0
/*
 * A fault holds only a read lock, and a promotion needs the write lock. So a
 * fault leaves its promotion until the task returns to user mode.
 */
#include <linux/slab.h>
#include <linux/task_work.h>

#include "ops.h"

struct request {
	struct callback_head work;
	pcc_later_t promote;
	unsigned long start, end;
};

static void run(struct callback_head *work)
{
	struct request *request __free(kfree) = container_of(work, struct request, work);

	if (current->mm)
		request->promote(request->start, request->end);
}

/* Has the current task call @promote, unless @vma is another process's. */
void pcc_promote_later(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		       pcc_later_t promote)
{
	struct request *request;

	request = vma->vm_mm == current->mm ? kmalloc(sizeof(*request), GFP_KERNEL) : NULL;
	if (!request)
		return;
	*request = (struct request){ .promote = promote, .start = start, .end = end };
	init_task_work(&request->work, run);
	if (task_work_add(current, &request->work, TWA_RESUME))
		kfree(request);
}
