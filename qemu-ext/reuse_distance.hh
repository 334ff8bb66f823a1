// Page reuse distance as the PCC paper's section 3.1 defines it: the accesses
// to other pages between two accesses to a page, averaged for each page.

#ifndef PCCSIM_QEMU_EXT_REUSE_DISTANCE_HH
#define PCCSIM_QEMU_EXT_REUSE_DISTANCE_HH

#include <map>
#include <sstream>

#include "model/base/address.hh"
#include "model/base/archive.hh"

namespace pccsim
{

class ReuseDistance
{
  public:
    void
    touch(PhysAddr root, VirtAddr address)
    {
        Region &region = regions[{root, pageNumber(address, PageSize::Huge)}];
        clock++;
        region.whole.touch(clock);
        region.pages[pageNumber(address, PageSize::Base) % 512].touch(clock);
    }

    /** There is a row for each 4KB page that was used more than once. */
    std::string
    csv() const
    {
        std::ostringstream out;
        out << "root,address,accesses,distance_4k,distance_2m\n";
        for (const auto &[key, region] : regions) {
            for (size_t i = 0; i < region.pages.size(); i++) {
                const Uses &page = region.pages[i];
                if (page.count < 2)
                    continue;
                out << raw(key.first) << ','
                    << (key.second * 512 + i) * bytesOf(PageSize::Base) << ','
                    << page.count << ',' << page.distance() << ','
                    << region.whole.distance() << '\n';
            }
        }
        return out.str();
    }

    void
    archive(Archive &archive)
    {
        archive(regions, clock);
    }

  private:
    struct Uses
    {
        uint64_t first = 0;
        uint64_t last = 0;
        uint64_t count = 0;

        void
        touch(uint64_t time)
        {
            first = count++ ? first : time;
            last = time;
        }

        void
        archive(Archive &archive)
        {
            archive(first, last, count);
        }

        double
        distance() const
        {
            return static_cast<double>(last - first) /
                       static_cast<double>(count - 1) -
                   1;
        }
    };

    struct Region
    {
        Uses whole;
        std::array<Uses, 512> pages;

        void
        archive(Archive &archive)
        {
            archive(whole, pages);
        }
    };

    std::map<std::pair<PhysAddr, uint64_t>, Region> regions;
    uint64_t clock = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_REUSE_DISTANCE_HH
