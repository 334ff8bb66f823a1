// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's requests to a virtual machine's host. The host is modelled, so an MSR
 * stands for the hypercall instruction.
 */
#include <asm/msr.h>

#include "../../internal.h"
#include "sim.h"

/* 1 makes the request. The default is 0. */
static u64 hypercall;
PCC_TUNABLE(hypercall, 0, 1);

/*
 * The guest's half of the virtualised PCC. A huge page saves TLB misses only if the host
 * backs it with one too, so the guest asks for that after each promotion. Needs the mmap lock.
 */
void pcc_tell_host(struct mm_struct *mm, unsigned long addr)
{
	pmd_t *pmd = READ_ONCE(hypercall) && pcc_present() ? mm_find_pmd(mm, addr) : NULL;
	pmd_t entry = pmd ? pmdp_get_lockless(pmd) : __pmd(0);

	if (pmd_present(entry) && pmd_trans_huge(entry))
		wrmsrl(PCC_MSR_HYPERCALL, PFN_PHYS(pmd_pfn(entry)));
}

static u64 call(struct pcc_vm_request *request, u32 op)
{
	request->op = op;
	request->result = 0;
	if (pcc_present())
		wrmsrl(PCC_MSR_VM, __pa(request));
	return READ_ONCE(request->result);
}

void pcc_ask_exchange(struct pcc_vm_request *request)
{
	call(request, PCC_VM_EXCHANGE);
}

/* Only pcc_find_sockets() leads here, and it has one caller at a time. */
static u64 ask(u32 op, int cpu, u64 argument)
{
	static struct pcc_vm_request request;

	request.core = cpu;
	request.argument = argument;
	return call(&request, op);
}

u64 pcc_ask_socket(int cpu)
{
	return ask(PCC_VM_SOCKET, cpu, 0);
}

/*
 * A real guest has its pool put on a socket, by a hypercall or by touching it first. The
 * model's frames never change sockets, so the guest takes pages that are there already.
 */
bool pcc_host_has_near(int cpu, unsigned long pfn)
{
	return ask(PCC_VM_IS_NEAR, cpu, PFN_PHYS(pfn));
}

u64 pcc_transfer_time(int from, int to)
{
	return ask(PCC_VM_TRANSFER_TIME, from, to);
}
