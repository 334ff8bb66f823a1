// Answers the guest's CPUID instructions on both engines, from the table that
// scripts/pccsim/guest/cpuid.py makes.

#ifndef PCCSIM_MODEL_SIM_CPUID_HH
#define PCCSIM_MODEL_SIM_CPUID_HH

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace pccsim
{

class Cpuid
{
  public:
    /** EAX, EBX, ECX and EDX. */
    using Answer = std::array<uint64_t, 4>;

    /** Each row is 1 for user mode, the leaf, the subleaf and the answer. */
    explicit Cpuid(std::vector<uint64_t> rows) : rows(std::move(rows)) {}

    bool
    empty() const
    {
        return rows.empty();
    }

    Answer
    answer(uint64_t core, bool user, uint32_t leaf, uint32_t subleaf) const
    {
        for (size_t at = 0; at + rowWords <= rows.size(); at += rowWords) {
            const uint64_t *const row = &rows[at];
            const uint64_t apicId = leaf == 1 ? core << 24 : 0;
            if (row[0] == user && row[1] == leaf &&
                (row[2] == subleaf || row[2] == anySubleaf))
                return {row[3], row[4] | apicId, row[5], row[6]};
        }
        return {};
    }

  private:
    static constexpr size_t rowWords = 7;
    static constexpr uint64_t anySubleaf = UINT32_MAX;

    std::vector<uint64_t> rows;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_CPUID_HH
