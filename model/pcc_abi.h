/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * The interface between the simulated machine and the guest kernel.
 *
 * The guest only writes MSRs, and the machine only answers through memory and
 * interrupts, which lets an unpatched QEMU act as the same device as gem5. All
 * fields are little-endian. docs/interface.md gives the protocol.
 */
#ifndef PCC_ABI_H
#define PCC_ABI_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdint.h>
#endif

#define PCC_SIGNATURE 0x504d554443435000ULL
#define PCC_ABI_VERSION 1

/* The PCC's registers, one set per core. */
#define PCC_MSR_FIRST 0x50434300
#define PCC_MSR_AREA 0x50434300    /* physical address of a pcc_area */
#define PCC_MSR_CONTROL 0x50434301 /* interrupt vector | PCC_CONTROL_* */
#define PCC_MSR_PERIOD 0x50434302  /* ticks from one dump to the next */
#define PCC_MSR_ACK 0x50434303     /* sequence number of the dump just read */
#define PCC_MSR_DUMP 0x50434304    /* any value: dump now */

/* The sampler's registers, one set per core. */
#define PCC_MSR_SAMPLES 0x50434305      /* physical address of pcc_samples */
#define PCC_MSR_SAMPLER 0x50434306      /* interrupt vector | PCC_SAMPLER_* */
#define PCC_MSR_SAMPLES_READ 0x50434307 /* the records read so far */

/*
 * Services of the simulator, which no real machine would have. A marker is an
 * m5ops work begin or work end instruction. SKIP and LENGTH count user
 * instructions, and the simulator then acts as if it had seen a marker. A root
 * is the physical address of a top-level page table.
 */
#define PCC_MSR_HOST 0x50434310     /* physical address of a request */
#define PCC_MSR_ACTIVITY 0x50434311 /* PCC_ACTIVITY_* */
#define PCC_MSR_MARKER 0x50434312   /* PCC_M5OP_* that raised #UD */
#define PCC_MSR_NOTIFY 0x50434313   /* vector for markers; 0 for none */
#define PCC_MSR_MEASURE 0x50434314  /* end markers to measure to; 0 stops */
#define PCC_MSR_SKIP 0x50434315     /* instructions before measuring */
#define PCC_MSR_LENGTH 0x50434316   /* instructions to measure */
#define PCC_MSR_PARK 0x50434317     /* PCC_PARK_*, or the time-stamp counter */
#define PCC_MSR_OWNER 0x50434318    /* a new page-table root | its workload */
#define PCC_MSR_HUGE 0x50434319     /* workload << 32 | change in 2MB pages */
#define PCC_MSR_MAPPING 0x5043431a  /* root | PCC_MEMORY_* of area->range */
#define PCC_MSR_FAULT_BEGIN 0x5043431b /* the thread that has faulted */
#define PCC_MSR_FAULT_END 0x5043431c   /* the same, once it can go on */
#define PCC_MSR_COPY 0x5043431d  /* frame of a root's copy << 32 | its own */
#define PCC_MSR_ALARM 0x5043431e /* instructions measured before an alarm */
#define PCC_MSR_HYPERCALL 0x5043431f /* a 2MB block, for the host's pages */
#define PCC_MSR_VM 0x50434320        /* physical address of a pcc_vm_request */
#define PCC_MSR_CLIENT 0x50434321    /* the core whose work is not counted */
#define PCC_MSR_PROGRAM 0x50434322   /* a root, which area->range names */
#define PCC_MSR_LAST 0x50434322

/*
 * CR3's low bits. The TLBs tag their entries with the PCID, as with CR4.PCIDE,
 * which neither engine accepts. KEEP stands for bit 63: the write flushes
 * nothing. Page-table isolation uses bit 11 of the PCID.
 */
#define PCC_CR3_PCID 0xbff
#define PCC_CR3_KEEP (1 << 10)

/* Workloads are numbered from 1. Number 0 stands for every other task. */
#define PCC_MAX_WORKLOADS 16
#define PCC_MAX_PROCESSES 1024

/* The kinds of memory that a mapping can hold. */
#define PCC_MEMORY_PRIVATE 0
#define PCC_MEMORY_SHARED 1    /* or a file that can have huge pages */
#define PCC_MEMORY_FILE 2      /* any other file */
#define PCC_MEMORY_OPTED_OUT 3 /* PR_SET_THP_DISABLE or MADV_NOHUGEPAGE */
#define PCC_MEMORY_PARTIAL 4   /* its 2MB region is not within one mapping */
#define PCC_MEMORY_KINDS 5

/*
 * For a hand-off, each core parks: it spins while its memory is saved as a
 * snapshot, or is replaced by one.
 */
#define PCC_PARK_GIVE_UP 0 /* the other cores did not stop in time */
#define PCC_PARK_EMPTY 1   /* this core waits to be given a snapshot */

/* The simulator interrupts on this vector for a marker or a hand-off. */
#define PCC_NOTIFY_VECTOR 0xf7

#define PCC_CONTROL_VECTOR 0xff
#define PCC_CONTROL_CLOCK (1 << 8)      /* dump and interrupt periodically */
#define PCC_CONTROL_TRACK (1 << 9)      /* let the PCCs count walks */
#define PCC_CONTROL_HUGE_ONLY (1 << 10) /* 1GB PCC: only 2MB walks */

/* A tick stands for one second of the paper's 30-second interval. */
#define PCC_TICKS_PER_INTERVAL 30
#define PCC_PARTS_OF_A_TICK 1000

/* The fields of PCC_MSR_SAMPLER, above its vector. */
#define PCC_SAMPLER_KIND_SHIFT 8     /* PCC_SAMPLE_* */
#define PCC_SAMPLER_RECORDS_SHIFT 16 /* so many unread ones interrupt */
#define PCC_SAMPLER_PERIOD_SHIFT 32

/* What the sampler's period counts. */
#define PCC_SAMPLE_NOTHING 0
#define PCC_SAMPLE_MISSES 1     /* user loads and stores that walked */
#define PCC_SAMPLE_OPERATIONS 2 /* user instructions */
#define PCC_SAMPLE_CLOCK 3      /* parts of a tick; it makes no records */

#define PCC_MAX_SAMPLES 4096
/* The ring has so many more slots, for records made during an interrupt. */
#define PCC_SPARE_SAMPLES 16

/* The account that a core's kernel time is charged to. */
#define PCC_ACTIVITY_NONE 0
#define PCC_ACTIVITY_POLICY 1
#define PCC_ACTIVITY_SCAN 2
#define PCC_ACTIVITY_NEW_ROUND (1 << 8) /* a flag: a round starts here */

#define PCC_M5OP_RPNS 0x07
#define PCC_M5OP_SUM 0x23
#define PCC_M5OP_PANIC 0x54
#define PCC_M5OP_WORK_BEGIN 0x5a
#define PCC_M5OP_WORK_END 0x5b
#define PCC_MEASURE_UNTIL_STOPPED 0xffffffffULL

#define PCC_MAX_ENTRIES 4096 /* in each of the two PCCs */
#define PCC_MAX_SPACES 32

/* Why a dump was made. */
#define PCC_REASON_TIMER 1
#define PCC_REASON_FULL 2
#define PCC_REASON_DEMAND 3

#define PCC_ENTRY_HUGE 1 /* the last walk ended at a 2MB leaf */

struct pcc_entry
{
    uint64_t root;    /* physical address of the top-level page table */
    uint64_t address; /* first virtual address of the region */
    uint32_t count;
    uint32_t flags;
};

/* Describes the entries of one PCC. */
struct pcc_table
{
    uint64_t walks;  /* walks that it counted since the last dump */
    uint64_t weight; /* the same, but halved whenever the counts were */
    uint32_t halvings;
    uint32_t entries;
};

/* What one address space did in user mode since the last dump. */
struct pcc_space
{
    uint64_t root;
    uint64_t instructions;
    uint64_t walks;
    uint64_t cycles;      /* 0 where the engine has no timing */
    uint64_t walk_cycles; /* likewise */
};

struct pcc_dump
{
    uint32_t reason;
    uint32_t nr_spaces;
    struct pcc_table huge;  /* the 2MB PCC */
    struct pcc_table giant; /* the 1GB PCC */
    uint64_t reserved;
    struct pcc_space spaces[PCC_MAX_SPACES];
    /* The 2MB PCC's entries, then the 1GB PCC's, each best first. */
    struct pcc_entry entries[2 * PCC_MAX_ENTRIES];
};

/* The memory that one core shares with its PCC and with the simulator. */
struct pcc_area
{
    uint64_t signature;
    uint64_t version;
    uint64_t sequence; /* of the dump below; written after it */
    uint64_t marker;   /* this core's last PCC_M5OP_*; the guest clears it */
    uint64_t handoff;  /* the core is to stay stopped while this is not 0 */
    uint64_t range[2]; /* a mapping's start and end, or a program's name */
    uint64_t alarm;    /* 1 once it is due; the guest clears it */
    struct pcc_dump dump;
};

/* It has the 192 bytes of a Haswell's PEBS record. */
struct pcc_sample
{
    uint64_t root; /* 0 if the instruction made no walk */
    uint64_t address;
    uint64_t pc;
    uint64_t registers[21]; /* left 0 */
};

struct pcc_samples
{
    uint64_t written; /* the records made so far; written after each */
    uint64_t reserved[7];
    struct pcc_sample records[PCC_MAX_SAMPLES + PCC_SPARE_SAMPLES];
};

/* The operations of a pcc_host_request, and the fields that each uses. */
#define PCC_HOST_STAT 1   /* result: size; also sets mode, and offset: mtime */
#define PCC_HOST_LIST 2   /* path: replaced by its offset-th child's name */
#define PCC_HOST_READ 3   /* result: bytes copied into the spans */
#define PCC_HOST_WRITE 4  /* result: bytes copied out of the spans */
#define PCC_HOST_RESIZE 5 /* creates the file if need be; offset: size */
#define PCC_HOST_STAGE 6  /* offset: PCC_STAGE_* */
#define PCC_HOST_EXIT 7   /* offset: PCC_EXIT_* */
#define PCC_HOST_LINK 8   /* path: replaced by the symbolic link's target */

#define PCC_STAGE_BOOTED 1
#define PCC_STAGE_LOADED 2

#define PCC_EXIT_DONE 0
#define PCC_EXIT_PANIC 1

#define PCC_HOST_PATH_MAX 1024
#define PCC_HOST_MAX_SPANS 128

/* A range of the guest's physical memory. */
struct pcc_span
{
    uint64_t address;
    uint64_t length;
};

struct pcc_host_request
{
    uint32_t op;
    uint32_t nr_spans;
    uint64_t offset;
    int64_t result; /* a negative Linux errno on failure */
    uint64_t mode;
    char path[PCC_HOST_PATH_MAX];
    struct pcc_span spans[PCC_HOST_MAX_SPANS];
};

/*
 * The operations of a pcc_vm_request, which goes to a virtual machine's host.
 * The first two are hypercalls. The others stand for what a guest would do or
 * measure by itself.
 */
#define PCC_VM_EXCHANGE 1      /* exchanges the host's frames for each pair */
#define PCC_VM_SOCKET 2        /* result: the core's socket */
#define PCC_VM_IS_NEAR 3       /* result: whether that holds an address */
#define PCC_VM_TRANSFER_TIME 4 /* result: a line's time to a core, in ns */

#define PCC_MAX_PAIRS 512

/* Two 2MB blocks of the guest's physical memory, by number. */
struct pcc_pair
{
    uint32_t from;
    uint32_t to;
    uint32_t done; /* the host sets it if it has exchanged them */
};

struct pcc_vm_request
{
    uint32_t op;
    uint32_t core;
    uint64_t argument;
    uint64_t result;
    uint32_t count; /* of the pairs; there need be no room for the others */
    struct pcc_pair pairs[PCC_MAX_PAIRS];
};

#endif /* PCC_ABI_H */
