// SPDX-License-Identifier: GPL-2.0
/* Creates /sys/kernel/mm/pcc, and serves the tunables and counters in it. */
#include <linux/sysfs.h>

#include "core.h"

static struct kobject *top, *stats;

int pcc_add_file(struct kobj_attribute *attr)
{
	sysfs_attr_init(&attr->attr);
	return sysfs_create_file(top, &attr->attr);
}

static ssize_t tunable_show(struct kobject *kobj, struct kobj_attribute *attr,
			    char *buf)
{
	struct pcc_tunable *t = container_of(attr, struct pcc_tunable, attr);

	return sysfs_emit(buf, "%llu\n", READ_ONCE(*t->value));
}

static ssize_t tunable_store(struct kobject *kobj, struct kobj_attribute *attr,
			     const char *buf, size_t count)
{
	struct pcc_tunable *t = container_of(attr, struct pcc_tunable, attr);
	u64 value;

	if (kstrtou64(buf, 10, &value) || value < t->min || value > (t->max ?: U64_MAX))
		return -EINVAL;
	WRITE_ONCE(*t->value, value);
	return count;
}

int pcc_add_tunable(struct pcc_tunable *tunable, const char *name)
{
	tunable->attr = (struct kobj_attribute) {
		.attr = { .name = name, .mode = 0644 },
		.show = tunable_show,
		.store = tunable_store,
	};
	return pcc_add_file(&tunable->attr);
}
EXPORT_SYMBOL_GPL(pcc_add_tunable);

static ssize_t counter_show(struct kobject *kobj, struct kobj_attribute *attr,
			    char *buf)
{
	struct pcc_counter *c = container_of(attr, struct pcc_counter, attr);

	return sysfs_emit(buf, "%lld\n", atomic64_read(&c->value));
}

int pcc_add_counter(struct pcc_counter *counter, const char *name)
{
	counter->attr = (struct kobj_attribute) {
		.attr = { .name = name, .mode = 0444 },
		.show = counter_show,
	};
	sysfs_attr_init(&counter->attr.attr);
	return sysfs_create_file(stats, &counter->attr.attr);
}
EXPORT_SYMBOL_GPL(pcc_add_counter);

u64 pcc_sum_of_cores(unsigned long __percpu *count)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		if (!pcc_is_client_core(cpu))
			sum += READ_ONCE(*per_cpu_ptr(count, cpu));
	return sum;
}

PCC_GAUGE(present, pcc_present());

static int __init pcc_sysfs_init(void)
{
	top = kobject_create_and_add("pcc", mm_kobj);
	stats = top ? kobject_create_and_add("stats", top) : NULL;
	return stats ? 0 : -ENOMEM;
}
device_initcall(pcc_sysfs_init);
