# SPDX-License-Identifier: GPL-2.0

# Each folder calls only into those that are listed before it.
obj-y := hw/device.o hw/dump.o hw/sampler.o
obj-y += core/advice.o core/budget.o core/copies.o core/entries.o core/events.o
obj-y += core/gather.o core/memo.o core/process.o core/pulse.o core/rank.o core/round.o
obj-y += core/samples.o core/sim_hooks.o core/sockets.o core/sysfs.o
obj-y += alloc/contents.o alloc/giant_pool.o alloc/gigabyte.o alloc/hybrid.o
obj-y += alloc/latent.o alloc/pressure.o alloc/reserve.o alloc/targets.o alloc/work.o
obj-y += ops/collapse.o ops/dense.o ops/drain.o ops/eager.o ops/evacuate.o ops/exchange.o
obj-y += ops/fault.o
obj-y += ops/file.o ops/giant.o ops/giant_fault.o ops/inplace.o ops/khugepaged.o ops/later.o
obj-y += ops/mitosis.o ops/overlay.o ops/region.o ops/scan.o ops/slots.o ops/split.o
obj-y += ops/zeropool.o

# A kernel for real hardware would leave these out.
obj-y += sim/adopt.o sim/blocks.o sim/client.o sim/clocks.o sim/control.o sim/extents.o
obj-y += sim/file_pages.o
obj-y += sim/fragment.o sim/fs.o sim/handoff.o sim/host.o sim/hypercall.o sim/invalid.o
obj-y += sim/mappings.o sim/masked.o sim/missing.o sim/move.o sim/outputs.o sim/park.o
obj-y += sim/pcid.o sim/updates.o sim/workload.o

# Every file in policies/ is a policy that registers itself. None calls into sim/.
obj-y += $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/policies/*.c)))

obj-$(CONFIG_MM_PCC_KUNIT_TEST) += tests/kunit.o

# -g2 lets gdb show variables. The rest of the kernel has only line numbers.
ccflags-y += -I$(src) -g2
