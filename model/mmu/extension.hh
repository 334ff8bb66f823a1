// Connects an MMU plug-in to its core. It queues the walks that the plug-in
// asks for, and checks each entry that it fills.
//
// A plug-in knows nothing of PCIDs, so its entries' tags are kept here. It
// holds an address for one PCID at a time: when another uses that address, the
// plug-in is first told to invalidate it.

#ifndef PCCSIM_MODEL_MMU_EXTENSION_HH
#define PCCSIM_MODEL_MMU_EXTENSION_HH

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "model/mmu/plugin_history.hh"
#include "model/mmu/tlb.hh"
#include "model/mmu/walk.hh"
#include "model/mmu_plugin.hh"

namespace pccsim
{

class Extension final : private Mmu
{
  public:
    /** Gives what the page tables hold now, if they let a user load. */
    using Tables = std::function<std::optional<Mapping>(VirtAddr)>;

    Extension(std::string name, std::unique_ptr<MmuPlugin> plugin,
              TlbHierarchy &tlbs, Tables tables)
        : name(std::move(name)), plugin(std::move(plugin)), tlbs(tlbs),
          tables(std::move(tables))
    {}

    // These two throw std::runtime_error if the plug-in fills a wrong entry.

    void
    missed(const Access &access)
    {
        call({PluginCall::Missed, access});
    }

    void
    walked(const Walk &walk, bool own)
    {
        call({own ? PluginCall::OwnWalked : PluginCall::Walked, walk.access,
              walk.mapping()});
    }

    /** Takes the next address that the plug-in wants a walk for. */
    std::optional<VirtAddr> nextWalk();

    void
    invalidate(VirtAddr address)
    {
        call({PluginCall::Invalidate, {address}});
    }

    /** Without `all`, only the current PCID's entries need go. */
    void
    flush(bool all)
    {
        call({all ? PluginCall::FlushAll : PluginCall::FlushCurrent});
    }

    void
    setPcid(uint16_t current)
    {
        call({PluginCall::SetPcid, {VirtAddr{current}}});
    }

    Statistics
    statistics() const
    {
        return plugin->statistics();
    }

    std::vector<uint64_t> save() const;
    void load(const std::vector<uint64_t> &words);

    /**
     * Brings a new plug-in to the state of the one that had this history. An
     * entry that `review` changes is walked again, and one it refuses stays.
     */
    void replay(const PluginHistory::Parts &parts, const Review &review);

    /** If it is to be kept, set it before the first call. */
    std::optional<PluginHistory> history;

  private:
    using Given = std::unordered_map<uint64_t, Mapping>;

    void walk(VirtAddr address) override;
    void fill(VirtAddr address, const Mapping &mapping) override;

    void call(const PluginCall &what);
    void carryOut(const PluginCall &what);
    bool isAnothers(VirtAddr address) const;
    /** Readies the plug-in for an address, and returns this PCID's entries. */
    Given &claim(VirtAddr address);
    void drop(VirtAddr address);
    void dropCurrent();
    void dropAll();
    void accept(VirtAddr address, const Mapping &mapping);
    void refresh(const Review &review);

    const std::string name;
    const std::unique_ptr<MmuPlugin> plugin;
    TlbHierarchy &tlbs;
    const Tables tables;
    std::deque<VirtAddr> waiting;
    /**
     * For each PCID that the plug-in has served since it was flushed, what
     * walks have given and has not been invalidated. x86 lets a core use these
     * even if the page tables have changed meanwhile.
     */
    std::map<uint16_t, Given> given;
    uint16_t pcid = 0;
    /** A bit for each Mapping::shift() in `given`. */
    unsigned shiftsGiven = 0;
    bool holdsPieces = false;
    /** The latest miss, and the entry with which the plug-in served it. */
    VirtAddr missing{};
    std::optional<Mapping> served;
    /** It has worked an entry out from what another PCID taught it. */
    bool confused = false;
    /** What the plug-in asks for in a replay has been done already. */
    bool replaying = false;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_EXTENSION_HH
