// Connects an MMU plug-in to its core. It queues the walks that the plug-in
// asks for, and checks each entry that it fills.

#ifndef PCCSIM_MODEL_MMU_EXTENSION_HH
#define PCCSIM_MODEL_MMU_EXTENSION_HH

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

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
        plugin->missed(access, *this);
    }

    void walked(const Walk &walk, bool own);

    /** Takes the next address that the plug-in wants a walk for. */
    std::optional<VirtAddr> nextWalk();

    void invalidate(VirtAddr address);
    void flush();

    Statistics
    statistics() const
    {
        return plugin->statistics();
    }

    std::vector<uint64_t> save() const;
    void load(const std::vector<uint64_t> &words);

  private:
    void walk(VirtAddr address) override;
    void fill(VirtAddr address, const Mapping &mapping) override;

    const std::string name;
    const std::unique_ptr<MmuPlugin> plugin;
    TlbHierarchy &tlbs;
    const Tables tables;
    std::deque<VirtAddr> waiting;
    /**
     * What walks have given since it was last invalidated. x86 lets a core use
     * these even if the page tables have changed meanwhile.
     */
    std::unordered_map<uint64_t, Mapping> given;
    bool holdsPieces = false;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_EXTENSION_HH
