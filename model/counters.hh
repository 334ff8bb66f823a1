// The events that each core counts. The names are those of result.json and of
// gem5's stats.txt. To add one, list it here, count it where it happens (see
// mmu/core.cc), and declare it in scripts/pccsim/schema/metrics.py.

#ifndef PCCSIM_MODEL_COUNTERS_HH
#define PCCSIM_MODEL_COUNTERS_HH

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

#include "model/base/address.hh"
#include "model/base/archive.hh"

namespace pccsim
{

/** What a core's time is charged to. The accounts do not overlap. */
enum class Account : uint8_t { User, Kernel, Policy, Scan, Idle };

// The counters of instructions, micro-ops, cycles, string accesses and string
// cycles are each in Account's order. A string instruction with a REP prefix
// is one instruction however often it repeats, so its work is counted apart.
// clang-format off
#define PCCSIM_COUNTERS(X) \
    X(Instructions, "instructions", "User instructions retired") \
    X(KernelInstructions, "kernel_instructions", \
      "Kernel instructions retired outside the policy") \
    X(PolicyInstructions, "policy_instructions", \
      "Instructions of the policy, but for its scans") \
    X(ScanInstructions, "scan_instructions", \
      "Instructions of the policy's scans") \
    X(UserOps, "user_ops", "User micro-ops retired") \
    X(KernelOps, "kernel_ops", "Kernel micro-ops outside the policy") \
    X(PolicyOps, "policy_ops", "Micro-ops of the policy, but for its scans") \
    X(ScanOps, "scan_ops", "Micro-ops of the policy's scans") \
    X(UserCycles, "user_cycles", "Cycles in user mode") \
    X(KernelCycles, "kernel_cycles", "Kernel cycles outside the policy") \
    X(PolicyCycles, "policy_cycles", "Cycles of the policy, but for scans") \
    X(ScanCycles, "scan_cycles", "Cycles of the policy's scans") \
    X(IdleCycles, "idle_cycles", "Cycles halted") \
    X(StringAccesses, "string_accesses", \
      "User loads and stores of repeated string instructions") \
    X(KernelStringAccesses, "kernel_string_accesses", "The kernel's") \
    X(PolicyStringAccesses, "policy_string_accesses", "The policy's") \
    X(ScanStringAccesses, "scan_string_accesses", "Its scans'") \
    X(StringCycles, "string_cycles", \
      "User cycles in repeated string instructions") \
    X(KernelStringCycles, "kernel_string_cycles", "The kernel's") \
    X(PolicyStringCycles, "policy_string_cycles", "The policy's") \
    X(ScanStringCycles, "scan_string_cycles", "Its scans'") \
    X(Accesses, "accesses", "User loads and stores retired") \
    X(L1Misses, "l1_misses", "User data accesses that missed the L1 TLB") \
    X(L2Hits, "l2_hits", "Of those, the ones that hit the L2 TLB") \
    X(MergedMisses, "merged_misses", \
      "Of those, the ones that another miss served") \
    X(Walks, "walks", "Completed walks for user data accesses") \
    X(HugeWalks, "walks_2m", "Of those, the ones to a 2MB page") \
    X(GiantWalks, "walks_1g", "Of those, the ones to a 1GB page") \
    X(WrongPathWalks, "wrong_path_walks", \
      "Of those, the ones that no retired instruction waited for") \
    X(WalkLoads, "walk_loads", "Entries read by those walks") \
    X(WalkCycles, "walk_cycles", "Cycles that those walks took") \
    X(LocalLeafReads, "local_leaf_reads", \
      "Leaf entries that they read from this socket's memory") \
    X(RemoteLeafReads, "remote_leaf_reads", "From another socket's") \
    X(LocalPteReads, "local_pte_reads", "The same, for all PTEs") \
    X(RemotePteReads, "remote_pte_reads", "From another socket's") \
    X(LocalPmdReads, "local_pmd_reads", "The same, for all PMD entries") \
    X(RemotePmdReads, "remote_pmd_reads", "From another socket's") \
    X(LocalPudReads, "local_pud_reads", "The same, for all PUD entries") \
    X(RemotePudReads, "remote_pud_reads", "From another socket's") \
    X(LocalRootReads, "local_root_reads", "The same, for roots' entries") \
    X(RemoteRootReads, "remote_root_reads", "From another socket's") \
    X(HostWalkLoads, "host_walk_loads", \
      "Of the entries that they read, the modelled host's") \
    X(RemoteHostLoads, "remote_host_loads", \
      "Of those, the ones in another socket's memory") \
    X(HostWalkCycles, "host_walk_cycles", "Cycles of the host's entries") \
    X(SplitWalks, "split_walks", "Walks to a page that the host has split") \
    X(Hypercalls, "hypercalls", "Requests from the guest to the host") \
    X(HostPromotions, "host_promotions", "Blocks that the host promoted") \
    X(HostExchanges, "host_exchanges", "Pairs of blocks that it exchanged") \
    X(HostTableMoves, "host_table_moves", "Tables that the host migrated") \
    X(HostShootdowns, "host_shootdowns", "The host's flushes of all cores") \
    X(PluginHits, "plugin_hits", "L2 misses that the MMU plug-in served") \
    X(PluginWalks, "plugin_walks", "Walks that the MMU plug-in asked for") \
    X(PluginWalkLoads, "plugin_walk_loads", "Entries read by those walks") \
    X(FetchWalks, "fetch_walks", "Completed walks for user fetches") \
    X(KernelAccesses, "kernel_accesses", "Kernel loads and stores retired") \
    X(KernelWalks, "kernel_walks", "Completed walks for kernel data") \
    X(DirtyWalks, "dirty_walks", "Walks made only to set a dirty bit") \
    X(FaultedWalks, "faulted_walks", "Walks that ended in a fault") \
    X(CancelledWalks, "cancelled_walks", \
      "Walks that an invalidation made start again") \
    X(BitUpdates, "bit_updates", "Updates of accessed and dirty bits") \
    X(Flushes, "tlb_flushes", "Flushes of the whole TLB") \
    X(Invlpgs, "tlb_invlpgs", "INVLPG instructions") \
    X(Dumps, "dumps", "Dumps written to memory")
// clang-format on

struct Counters
{
    enum Id : uint8_t {
#define PCCSIM_ID(id, name, description) id,
        PCCSIM_COUNTERS(PCCSIM_ID)
#undef PCCSIM_ID
            Count
    };

    struct Info
    {
        const char *name;
        const char *description;
    };

    static constexpr std::array<Info, Count> info = {{
#define PCCSIM_INFO(id, name, description) {name, description},
        PCCSIM_COUNTERS(PCCSIM_INFO)
#undef PCCSIM_INFO
    }};

    /** The counters of the kinds of work, each of which is sampled apart. */
    static constexpr std::array<Id, 8> work = {
        Instructions,         KernelInstructions, PolicyInstructions,
        ScanInstructions,     StringAccesses,     KernelStringAccesses,
        PolicyStringAccesses, ScanStringAccesses};

    /** @throws std::invalid_argument if `work` has no such counter. */
    static Id
    workNamed(const std::string &name)
    {
        for (const Id id : work) {
            if (name == info[id].name)
                return id;
        }
        throw std::invalid_argument(name + " is not a kind of work");
    }

    /** One account's counter, in a group whose first is the user's. */
    static Id
    idOf(Id group, Account account)
    {
        return static_cast<Id>(group + static_cast<size_t>(account));
    }

    std::array<uint64_t, Count> values{};

    uint64_t &
    operator[](Id id)
    {
        return values[id];
    }

    uint64_t
    operator[](Id id) const
    {
        return values[id];
    }

    uint64_t &
    of(Id group, Account account)
    {
        return values[idOf(group, account)];
    }

    Counters &
    operator+=(const Counters &other)
    {
        for (size_t i = 0; i < Count; i++)
            values[i] += other.values[i];
        return *this;
    }

    Counters
    operator-(const Counters &other) const
    {
        Counters result = *this;
        for (size_t i = 0; i < Count; i++)
            result.values[i] -= other.values[i];
        return result;
    }

    void
    archive(Archive &archive)
    {
        size_t count = Count;
        archive(count);
        if (count != Count)
            throw std::invalid_argument(
                "another version of pccsim saved these counters");
        for (uint64_t &value : values)
            archive(value);
    }
};

/** The counters of each address space, by the root of its page table. */
using CountersByRoot = std::map<PhysAddr, Counters>;

} // namespace pccsim

#endif // PCCSIM_MODEL_COUNTERS_HH
