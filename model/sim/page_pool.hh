// Stores the distinct pages of a run's snapshots, each once.
//
// The file `pages.N` holds whole pages, `patches.N` holds the pages that
// differ little from one of those, and `hashes.N` gives the hash and the place
// of each. The folder may already hold such files, numbered from 0, from other
// runs or from this one before a checkpoint. Those are never changed, and a
// page that one of them has is not stored again.

#ifndef PCCSIM_MODEL_SIM_PAGE_POOL_HH
#define PCCSIM_MODEL_SIM_PAGE_POOL_HH

#include <filesystem>
#include <fstream>
#include <map>
#include <unordered_map>

#include "model/base/address.hh"

namespace pccsim
{

class PagePool
{
  public:
    static constexpr uint64_t pageBytes = bytesOf(PageSize::Base);

    /**
     * The high half has the number of a run's files, and the bit `patched`.
     * The low half is the number of a page, or of a patch's first word.
     */
    using Place = uint64_t;
    static constexpr Place patched = Place{1} << 63;
    static constexpr Place nowhere = UINT64_MAX;
    /** Pages count as equal if two independent hashes of them are equal. */
    using Content = std::pair<uint64_t, uint64_t>;

    explicit PagePool(const std::filesystem::path &folder);

    static Content contentOf(const uint8_t *bytes);

    /**
     * @param like The page that a patch may start from. It is updated, and
     *     should be given again for the same page of the guest.
     */
    Place add(const Content &content, const uint8_t *bytes, Place &like);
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

    Place store(const uint8_t *bytes, Place like);

    std::ofstream pages;
    std::ofstream patches;
    std::ofstream hashes;
    std::ifstream earlierPages;
    std::unordered_map<Content, Place, First> places;
    /** The high half of the places in the files that are being written. */
    Place own = 0;
    Place nextPage = 0;
    Place flushedPages = 0;
    Place nextWord = 0;
};

/** Each of a pool's files is opened when it is first needed. */
class PoolReader
{
  public:
    explicit PoolReader(std::filesystem::path folder);
    PoolReader(const PoolReader &) = delete;
    PoolReader &operator=(const PoolReader &) = delete;
    ~PoolReader();

    /**
     * Copies pages to `host`, or maps them there if `map` is set.
     * @return False if a file is missing or damaged.
     * @throws std::runtime_error if the host refuses.
     */
    bool load(PagePool::Place place, uint8_t *host, uint64_t bytes, bool map);

  private:
    struct File
    {
        int descriptor = -1;
        uint64_t size = 0;
        uint8_t *bytes = nullptr;
    };

    const File &fileOf(PagePool::Place place);

    std::filesystem::path folder;
    /** By the high half of a place. */
    std::map<uint64_t, File> files;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_PAGE_POOL_HH
