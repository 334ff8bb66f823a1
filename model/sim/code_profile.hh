// Counts each kind of work by the code that did it. Sampling takes the exact
// counts from the fast simulator, and what each piece of code costs from the
// windows.
//
// A piece is 256 bytes of physical memory, since both engines know that
// address of an instruction, and no two programs' own code shares it.

#ifndef PCCSIM_MODEL_SIM_CODE_PROFILE_HH
#define PCCSIM_MODEL_SIM_CODE_PROFILE_HH

#include <algorithm>
#include <array>
#include <unordered_map>
#include <vector>

#include "model/sim/workloads.hh"

namespace pccsim
{

class CodeProfile
{
  public:
    static constexpr unsigned pieceShift = 8;

    /** Who did some work, and of what kind. Only user code has a program. */
    struct Owner
    {
        uint16_t program = 0;
        uint8_t core = 0;
        /** Its place in Counters::work, or past them if it is not measured. */
        uint8_t kind = 0;

        uint32_t
        packed() const
        {
            return program << 12 | core << 4 | kind;
        }

        bool
        isMeasured() const
        {
            return kind < Counters::work.size();
        }

        /** The owner of the string accesses that this one's code makes. */
        Owner
        inString() const
        {
            Owner found = *this;
            found.kind += isMeasured() * Counters::work.size() / 2;
            return found;
        }

        void
        archive(Archive &archive)
        {
            archive(program, core, kind);
        }
    };

    /**
     * The core, the workload's number, the program, the kind, the piece, one
     * of its virtual addresses, and then the units of work and their cycles.
     */
    using Row = std::array<uint64_t, 8>;

    explicit CodeProfile(const Workloads &workloads) : workloads(workloads) {}

    Owner
    ownerOf(unsigned number, const Core &core, bool user) const
    {
        const PhysAddr root = workloads.masterOf(core.paging.root);
        return {
            static_cast<uint16_t>(user ? workloads.programOf(root) : 0),
            static_cast<uint8_t>(number),
            static_cast<uint8_t>(user ? Account::User : core.kernelAccount)};
    }

    void
    add(Owner owner, PhysAddr code, VirtAddr pc, uint64_t units,
        uint64_t cycles)
    {
        const uint64_t piece = raw(code) >> pieceShift;
        Row &row = rows[piece << 24 | owner.packed()];
        row = {owner.core,     workloads.programs[owner.program].number,
               owner.program,  owner.kind,
               piece,          raw(pc),
               row[6] + units, row[7] + cycles};
    }

    /** Gives what was added since the last call. */
    std::vector<Row>
    take()
    {
        std::vector<Row> all;
        all.reserve(rows.size());
        for (const auto &[key, row] : rows)
            all.push_back(row);
        rows.clear();
        std::sort(all.begin(), all.end());
        return all;
    }

    void
    archive(Archive &archive)
    {
        archive(rows);
    }

  private:
    const Workloads &workloads;
    std::unordered_map<uint64_t, Row> rows;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_CODE_PROFILE_HH
