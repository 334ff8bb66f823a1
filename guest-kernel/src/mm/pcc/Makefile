# SPDX-License-Identifier: GPL-2.0

obj-y := budget.o collapse.o device.o dump.o eager.o events.o fragment.o giant.o
obj-y += process.o rank.o regions.o round.o scan.o split.o sysfs.o zeropool.o
obj-y += sim/clocks.o sim/control.o sim/fs.o sim/handoff.o sim/host.o sim/mappings.o
obj-y += sim/park.o sim/spool.o sim/workload.o

# The rest of the kernel has line numbers only.
ccflags-y += -g2

# Every file in policies/ is a policy that registers itself.
obj-y += $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/policies/*.c)))

obj-$(CONFIG_MM_PCC_KUNIT_TEST) += tests/kunit.o
