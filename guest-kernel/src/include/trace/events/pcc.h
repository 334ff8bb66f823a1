/* SPDX-License-Identifier: GPL-2.0 */
/* One tracepoint for each type of event that mm/pcc/core/events.c logs. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM pcc

#if !defined(_TRACE_PCC_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_PCC_H

#include <linux/tracepoint.h>

DECLARE_EVENT_CLASS(pcc_event,

	TP_PROTO(u64 round, int id, unsigned long addr, u64 value,
		 const char *detail),

	TP_ARGS(round, id, addr, value, detail),

	TP_STRUCT__entry(
		__field(u64, round)
		__field(int, id)
		__field(unsigned long, addr)
		__field(u64, value)
		__string(detail, detail)
	),

	TP_fast_assign(
		__entry->round = round;
		__entry->id = id;
		__entry->addr = addr;
		__entry->value = value;
		__assign_str(detail);
	),

	TP_printk("round=%llu id=%d addr=%#lx value=%llu %s", __entry->round,
		  __entry->id, __entry->addr, __entry->value, __get_str(detail))
);

#define DEFINE_PCC_EVENT(name)						\
	DEFINE_EVENT(pcc_event, name,					\
		TP_PROTO(u64 round, int id, unsigned long addr,		\
			 u64 value, const char *detail),		\
		TP_ARGS(round, id, addr, value, detail))

DEFINE_PCC_EVENT(pcc_dump);
DEFINE_PCC_EVENT(pcc_promote);
DEFINE_PCC_EVENT(pcc_fail);
DEFINE_PCC_EVENT(pcc_demote);
DEFINE_PCC_EVENT(pcc_advise);
DEFINE_PCC_EVENT(pcc_promote_1g);
DEFINE_PCC_EVENT(pcc_fail_1g);
DEFINE_PCC_EVENT(pcc_demote_1g);

#endif /* _TRACE_PCC_H */

#include <trace/define_trace.h>
