// The few words in which a page differs from an earlier one. A search of a
// graph changes some words of every page of its array between two snapshots,
// and whole copies of those pages would soon outweigh the graph.

#ifndef PCCSIM_MODEL_SIM_PAGE_PATCH_HH
#define PCCSIM_MODEL_SIM_PAGE_PATCH_HH

#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>

namespace pccsim
{

/** A file holds only the first bytes() of one. */
struct PagePatch
{
    static constexpr size_t wordBytes = sizeof(uint64_t);
    static constexpr size_t pageWords = 512;

    /** The earlier page's number in the same pool. */
    uint64_t base = 0;
    /** A bit for each word of the page, set if `words` has it. */
    std::array<uint64_t, pageWords / 64> changed{};
    std::array<uint64_t, pageWords / 8> words{};

    size_t
    bytes() const
    {
        size_t count = 1 + changed.size();
        for (const uint64_t bits : changed)
            count += std::bitset<64>(bits).count();
        return count * wordBytes;
    }

    /** Returns false if too many words differ. */
    bool
    compare(const uint8_t *earlier, const uint8_t *page)
    {
        size_t count = 0;
        for (size_t i = 0; i < pageWords; i++) {
            const uint8_t *word = page + i * wordBytes;
            if (std::memcmp(earlier + i * wordBytes, word, wordBytes) == 0)
                continue;
            if (count == words.size())
                return false;
            changed[i / 64] |= uint64_t{1} << i % 64;
            std::memcpy(&words[count++], word, wordBytes);
        }
        return true;
    }

    /** Turns a copy of the earlier page into the later one. */
    void
    apply(uint8_t *page) const
    {
        size_t count = 0;
        for (size_t part = 0; part < changed.size(); part++) {
            for (uint64_t bits = changed[part]; bits; bits &= bits - 1) {
                const size_t i = part * 64 + __builtin_ctzll(bits);
                std::memcpy(page + i * wordBytes, &words[count++], wordBytes);
            }
        }
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_PAGE_PATCH_HH
