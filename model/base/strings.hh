// How a repeated MOVS or STOS is cut into accesses, on both engines.
//
// As on a processor with fast strings, each pass writes as much of one cache
// line as it can. A pass is one store, and for MOVS one load as well.

#ifndef PCCSIM_MODEL_BASE_STRINGS_HH
#define PCCSIM_MODEL_BASE_STRINGS_HH

#include <algorithm>
#include <cstdint>

namespace pccsim
{

/** What is left to do of one such instruction. */
struct FastString
{
    static constexpr uint64_t lineBytes = 64;
    static constexpr uint64_t pageBytes = 4096;

    /** RDI, RSI and RCX. STOS has no use for `from`. */
    uint64_t to, from, count;
    unsigned elementBytes;
    bool copies;
    bool backwards;

    /**
     * The size of the next pass. It leaves the source's page only for one
     * element, so a fault finds all the elements before it done. It never
     * reads what it writes, so a copy onto itself repeats as x86 requires.
     */
    unsigned
    nextBytes() const
    {
        uint64_t bytes = backwards ? 0 : lineBytes - to % lineBytes;
        if (copies) {
            bytes = std::min(bytes, pageBytes - from % pageBytes);
            bytes = to == from ? bytes : std::min(bytes, to - from);
        }
        return elementBytes *
               std::min(count, std::max<uint64_t>(bytes / elementBytes, 1));
    }

    /** Eight bytes of what STOS writes. */
    uint64_t
    fillWord(uint64_t rax) const
    {
        const uint64_t element = UINT64_MAX >> (64 - 8 * elementBytes);
        return (rax & element) * (UINT64_MAX / element);
    }

    void
    advance(unsigned bytes)
    {
        const uint64_t step = backwards ? -uint64_t{bytes} : bytes;
        to += step;
        from += copies ? step : 0;
        count -= bytes / elementBytes;
    }

    template <class Archive>
    void
    archive(Archive &archive)
    {
        archive(to, from, count, elementBytes, copies, backwards);
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_STRINGS_HH
