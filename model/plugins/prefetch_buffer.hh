// A base for TLB prefetchers that keep what they fetch in a buffer of their
// own, which is fully associative and first in, first out. A miss that finds
// its page there moves it to the TLBs, so a wrong guess evicts nothing, and
// the prefetcher still sees every miss.

#ifndef PCCSIM_MODEL_PLUGINS_PREFETCH_BUFFER_HH
#define PCCSIM_MODEL_PLUGINS_PREFETCH_BUFFER_HH

#include <algorithm>
#include <deque>

#include "model/plugins/mmu_plugin.hh"

namespace pccsim
{

class BufferedPrefetcher : public MmuPlugin
{
  public:
    explicit BufferedPrefetcher(PluginSettings &settings)
        : capacity(settings.number("buffer", 16, 1, 4096))
    {}

    void
    missed(const Access &access, Mmu &mmu) final
    {
        if (const auto entry = find(access.address); entry != buffer.end()) {
            const Mapping mapping = entry->mapping;
            buffer.erase(entry);
            mmu.fill(access.address, mapping);
            predict(access, mapping, mmu);
        }
    }

    void
    walked(const Access &access, const Mapping &mapping, bool own,
           Mmu &mmu) final
    {
        if (!own)
            return predict(access, mapping, mmu);
        if (const auto old = find(access.address); old != buffer.end())
            buffer.erase(old);
        else if (buffer.size() == capacity)
            buffer.pop_front();
        buffer.push_back({access.address, mapping});
    }

    void
    invalidate(VirtAddr address) final
    {
        const auto stale = [&](const Entry &entry) {
            return entry.mapping.sharesPage(entry.address, address);
        };
        buffer.erase(std::remove_if(buffer.begin(), buffer.end(), stale),
                     buffer.end());
    }

    void
    flush() final
    {
        buffer.clear();
    }

  protected:
    /** Called for each miss, once its page is known. It calls prefetch(). */
    virtual void predict(const Access &access, const Mapping &mapping,
                         Mmu &mmu) = 0;

    void
    prefetch(uint64_t address, Mmu &mmu)
    {
        if (find(VirtAddr{address}) == buffer.end())
            mmu.walk(VirtAddr{address});
    }

  private:
    struct Entry
    {
        VirtAddr address;
        Mapping mapping;
    };

    std::deque<Entry>::iterator
    find(VirtAddr address)
    {
        return std::find_if(buffer.begin(), buffer.end(), [&](const Entry &e) {
            return !((raw(e.address) ^ raw(address)) >> e.mapping.shift());
        });
    }

    const size_t capacity;
    std::deque<Entry> buffer;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PLUGINS_PREFETCH_BUFFER_HH
