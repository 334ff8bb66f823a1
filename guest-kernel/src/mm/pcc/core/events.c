// SPDX-License-Identifier: GPL-2.0
/* Logs each dump, promotion and demotion, as CSV in /proc/pcc_events and as a tracepoint. */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/timekeeping.h>

#include "core.h"

#define CREATE_TRACE_POINTS
#include <trace/events/pcc.h>

struct event {
	u64 time_ns;
	unsigned long addr;
	u64 value;
	const char *detail;
	u32 round;
	int id:24;
	unsigned int type:8;
};

/* The log grows a page at a time, so a short run holds little memory. */
#define PER_PAGE (PAGE_SIZE / sizeof(struct event))
#define MAX_PAGES 4096

/* Events that did not fit in the log. */
PCC_COUNTER(events_lost);

static DEFINE_SPINLOCK(log_lock);
static struct event *pages[MAX_PAGES];
static unsigned long nr_events;
static u64 current_round;

static const struct {
	const char *name;
	void (*trace)(u64 round, int id, unsigned long addr, u64 value, const char *detail);
} types[] = {
	[PCC_EVENT_DUMP] = { "dump", trace_pcc_dump },
	[PCC_EVENT_PROMOTE] = { "promote", trace_pcc_promote },
	[PCC_EVENT_FAIL] = { "fail", trace_pcc_fail },
	[PCC_EVENT_DEMOTE] = { "demote", trace_pcc_demote },
	[PCC_EVENT_ADVISE] = { "advise", trace_pcc_advise },
	[PCC_EVENT_PROMOTE_1G] = { "promote_1g", trace_pcc_promote_1g },
	[PCC_EVENT_FAIL_1G] = { "fail_1g", trace_pcc_fail_1g },
	[PCC_EVENT_DEMOTE_1G] = { "demote_1g", trace_pcc_demote_1g },
};

void pcc_log_set_round(u64 number)
{
	current_round = number;
}

/* @id is a core for a dump, or a PID. */
void pcc_log(enum pcc_event_type type, int id, unsigned long addr, u64 value,
	     const char *detail)
{
	struct event e = { ktime_get_ns(), addr, value, detail, current_round, id, type };
	unsigned long page;

	types[type].trace(e.round, id, addr, value, detail);
	guard(spinlock)(&log_lock);
	page = nr_events / PER_PAGE;
	if (page < MAX_PAGES && !pages[page])
		pages[page] = (void *)__get_free_page(GFP_NOWAIT | __GFP_HIGH);
	if (page == MAX_PAGES || !pages[page]) {
		pcc_count(&events_lost);
		return;
	}
	pages[page][nr_events % PER_PAGE] = e;
	/* Pairs with the acquire in events_start(). */
	smp_store_release(&nr_events, nr_events + 1);
}

static void *events_start(struct seq_file *file, loff_t *pos)
{
	unsigned long i = *pos - 1;

	if (!*pos)
		return SEQ_START_TOKEN;
	/* Pairs with the release in pcc_log(). */
	return i < smp_load_acquire(&nr_events) ? &pages[i / PER_PAGE][i % PER_PAGE] : NULL;
}

static void *events_next(struct seq_file *file, void *item, loff_t *pos)
{
	++*pos;
	return events_start(file, pos);
}

static void events_stop(struct seq_file *file, void *item)
{
}

static int events_show(struct seq_file *file, void *item)
{
	const struct event *e = item;

	if (item == SEQ_START_TOKEN)
		seq_puts(file, "time_ns,round,event,id,address,value,detail\n");
	else
		seq_printf(file, "%llu,%u,%s,%d,%#lx,%llu,%s\n", e->time_ns, e->round,
			   types[e->type].name, e->id, e->addr, e->value, e->detail);
	return 0;
}

static int __init pcc_events_init(void)
{
	static const struct seq_operations ops = {
		.start = events_start,
		.next = events_next,
		.stop = events_stop,
		.show = events_show,
	};

	return proc_create_seq("pcc_events", 0400, NULL, &ops) ? 0 : -ENOMEM;
}
late_initcall(pcc_events_init);
