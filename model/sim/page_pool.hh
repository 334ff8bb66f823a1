// Stores the distinct pages of a run's snapshots, each once.
//
// The file `pages` holds the pages that this run added, and `hashes` a hash of
// each. The folder may also hold links to other runs' files, as `pages.1` and
// `hashes.1` and so on. A page that one of those has is not stored again.

#ifndef PCCSIM_MODEL_SIM_PAGE_POOL_HH
#define PCCSIM_MODEL_SIM_PAGE_POOL_HH

#include <filesystem>
#include <fstream>
#include <unordered_map>

#include "model/base/address.hh"

namespace pccsim
{

class PagePool
{
  public:
    static constexpr uint64_t pageBytes = bytesOf(PageSize::Base);

    /** The number of a file in the high half, and of a page in the low. */
    using Place = uint64_t;
    /** Pages count as equal if two independent hashes of them are equal. */
    using Content = std::pair<uint64_t, uint64_t>;

    explicit PagePool(const std::filesystem::path &folder);

    static Content contentOf(const uint8_t *bytes);
    /** The name of the file that holds a place. */
    static std::string fileOf(Place place);

    Place add(const Content &content, const uint8_t *bytes);
    /** Returns false if the disk has refused a write. */
    bool flush();

  private:
    struct First
    {
        size_t
        operator()(const Content &content) const
        {
            return content.first;
        }
    };

    std::ofstream pages;
    std::ofstream hashes;
    std::unordered_map<Content, Place, First> places;
    Place next = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_PAGE_POOL_HH
