// Follows the blocks of code that run in a sampled job. It counts them for the
// CodeProfile, and keeps what gem5 needs to start a window with warm
// instruction lines and a trained branch predictor.

#ifndef PCCSIM_QEMU_EXT_CODE_TRACE_HH
#define PCCSIM_QEMU_EXT_CODE_TRACE_HH

#include <map>
#include <tuple>

#include "model/sim/branch_history.hh"
#include "model/sim/code_profile.hh"
#include "qemu-ext/recent_lines.hh"

namespace pccsim
{

/** Instructions that QEMU translated together. They lie in one page. */
struct CodeBlock
{
    /** The work that is outside the measurement has this owner. */
    static constexpr CodeProfile::Owner nobody{0, 0, Counters::work.size()};

    /** Whose its latest `runs` were. The profile does not have them yet. */
    CodeProfile::Owner owner = nobody;
    bool user = false;
    /** It ends with PAUSE. */
    bool pauses = false;
    uint64_t runs = 0;
    /** CodeTrace's count of blocks when its lines were last noted as used. */
    uint64_t touched = 0;
    /** In a paced run: a run of it, and an access of its string instruction.
     */
    double cycles = 0;
    double stringCycles = 0;

    PhysAddr start{};
    VirtAddr pc{};
    /** Its last instruction, whether or not that is a branch. */
    Branch last;
    /** How many start in each piece. A repeated string is left out. */
    std::vector<uint16_t> instructions;

    void
    archive(Archive &archive)
    {
        archive(owner, user, pauses, runs, touched, cycles, stringCycles,
                start, pc, last, instructions);
    }
};

class CodeTrace
{
  public:
    CodeTrace(CodeProfile &profile, RecentLines &lines, size_t cores)
        : profile(profile), lines(lines), recent(cores)
    {}

    /** Gives a copy that lasts, which a block translated again shares. */
    CodeBlock &keep(const CodeBlock &block);

    void
    ran(unsigned core, CodeProfile::Owner owner, CodeBlock &block)
    {
        if (block.owner.packed() != owner.packed()) {
            settle(block);
            block.owner = owner;
        }
        block.runs++;
        Recent &own = recent[core];
        own.blocks[own.count++ % remembered] = &block;
        if (++count - block.touched > touchGap)
            touch(core, block);
    }

    /** The block that a core is in, or null before its first. */
    const CodeBlock *
    current(unsigned core) const
    {
        return recent[core].blocks[(recent[core].count - 1) % remembered];
    }

    /** Counts accesses of the string instruction that ends that block. */
    void ranString(unsigned core, CodeProfile::Owner owner, unsigned accesses);

    BranchHistory branches(unsigned core) const;
    /** The lines of code that a core ran last, the oldest first. */
    std::vector<PhysAddr> latestLines(unsigned core) const;
    /** Brings the profile up to date. */
    void settleAll();
    void archive(Archive &archive);

  private:
    /** That is over a million instructions. */
    static constexpr size_t remembered = 1 << 18;
    /** That is twice the lines of any L1 instruction cache. */
    static constexpr size_t mostLines = 2048;
    /** A loop's lines need not be noted on each pass. */
    static constexpr uint64_t touchGap = 256;

    struct Recent
    {
        std::vector<const CodeBlock *> blocks{remembered};
        uint64_t count = 0;
    };

    void settle(CodeBlock &block);
    void touch(unsigned core, CodeBlock &block);

    CodeProfile &profile;
    RecentLines &lines;
    std::map<std::tuple<PhysAddr, VirtAddr, uint64_t, Branch::Kind, bool,
                        std::vector<uint16_t>>,
             CodeBlock>
        kept;
    std::vector<Recent> recent;
    uint64_t count = touchGap;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_CODE_TRACE_HH
