// A core's latest branches, from which gem5 trains its branch predictor.

#ifndef PCCSIM_MODEL_SIM_BRANCH_HISTORY_HH
#define PCCSIM_MODEL_SIM_BRANCH_HISTORY_HH

#include <vector>

#include "model/base/archive.hh"

namespace pccsim
{

/** One branch, with one of the places that it went to. */
struct Branch
{
    enum Kind : uint8_t {
        None,
        Conditional,
        Jump,
        IndirectJump,
        Call,
        IndirectCall,
        Return,
        Kinds
    };

    Kind kind = None;
    uint64_t pc = 0;
    /** The address of the instruction that follows it in memory. */
    uint64_t next = 0;
    uint64_t target = 0;

    void
    archive(Archive &archive)
    {
        archive(kind, pc, next, target);
    }
};

struct BranchHistory
{
    std::vector<Branch> distinct;
    /** Places in `distinct`, the oldest first. */
    std::vector<uint32_t> order;

    void
    archive(Archive &archive)
    {
        // Two places go in each word, so the oldest may be left out.
        std::vector<uint64_t> pairs;
        for (size_t i = order.size() % 2; i < order.size(); i += 2)
            pairs.push_back(uint64_t{order[i]} << 32 | order[i + 1]);
        archive(distinct, pairs);
        order.clear();
        for (const uint64_t pair : pairs) {
            order.push_back(pair >> 32);
            order.push_back(static_cast<uint32_t>(pair));
        }
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_BRANCH_HISTORY_HH
