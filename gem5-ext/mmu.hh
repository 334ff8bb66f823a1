// The MMU of one gem5 CPU. It turns gem5's requests into the model's accesses,
// passes them to the core's PccWalker, and turns the outcomes into gem5's
// faults.
//
// It ignores flushAll(), which gem5 also calls for reasons of its own. PccISA
// reports the flushes that the guest asks for.

#ifndef __PCCSIM_GEM5_EXT_MMU_HH__
#define __PCCSIM_GEM5_EXT_MMU_HH__

#include <optional>
#include <unordered_map>

#include "arch/x86/mmu.hh"
#include "arch/x86/tlb.hh"
#include "gem5-ext/walker.hh"
#include "gem5-ext/x86/code_watch.hh"
#include "params/PccMMU.hh"
#include "params/PccTlbStub.hh"

namespace gem5
{

class StaticInst;

namespace pcc_o3
{
class Disambiguation;
} // namespace pcc_o3

/**
 * gem5's x86 code casts to its own TLB class, so one must be there. This one
 * serves MSRs, I/O ports and unpaged modes, and passes on demapPage(), which
 * the MMU cannot override.
 */
class PccTlbStub : public X86ISA::TLB
{
  public:
    explicit PccTlbStub(const PccTlbStubParams &p) : X86ISA::TLB(p) {}

    void
    demapPage(Addr address, uint64_t) override
    {
        if (onDemap)
            onDemap(address);
    }

    Port *
    getTableWalkerPort() override
    {
        return nullptr;
    }

    std::function<void(Addr)> onDemap;
};

class PccMMU : public X86ISA::MMU
{
  public:
    explicit PccMMU(const PccMMUParams &p);

    Fault translateAtomic(const RequestPtr &req, ThreadContext *tc,
                          Mode mode) override;
    void translateTiming(const RequestPtr &req, ThreadContext *tc,
                         Translation *translation, Mode mode) override;
    Fault translateFunctional(const RequestPtr &req, ThreadContext *tc,
                              Mode mode) override;
    using X86ISA::MMU::translateFunctional;
    void takeOverFrom(BaseMMU *old_mmu) override;

    static pccsim::Paging pagingOf(ThreadContext *tc);

    /** The guest wrote CR0, CR3, CR4 or EFER. */
    void controlChanged(ThreadContext *tc, bool flush_pcid, bool flush_all);

    /** O3 retired a micro-op. */
    void committed(StaticInst &inst, InstSeqNum number);

    /** In a sampled run: where an instruction that has just retired lies. */
    pccsim::PhysAddr
    codeAt(Addr pc)
    {
        return codePages[pc >> X86ISA::PageShift] + pc % X86ISA::PageBytes;
    }

    PccWalker &walker;
    /** Set for an O3 CPU, which must then call committed(). */
    bool speculates = false;
    /** Set for an O3 CPU that has our decoder. */
    pcc_x86::CodeWatch *codeWatch = nullptr;
    /** Set for an O3 CPU that has a PccPipeline. */
    pcc_o3::Disambiguation *disambiguation = nullptr;
    /** The address of the instruction that this CPU retired last. */
    Addr lastRetired = 0;

  private:
    class PageFault;

    /** Gives nothing if the request is not one that goes through paging. */
    std::optional<pccsim::Access>
    accessFor(const RequestPtr &req, ThreadContext *tc, Mode mode) const;
    Fault translateUnpaged(const RequestPtr &req, ThreadContext *tc,
                           Mode mode);
    std::optional<PccWalker::Outcome>
    bypassTlbs(const RequestPtr &req, const pccsim::Access &access, Mode mode);
    Fault finishRequest(const RequestPtr &req, ThreadContext *tc, Mode mode,
                        const pccsim::Access &access,
                        const PccWalker::Outcome &outcome);
    void answer(Translation &translation, const Fault &fault,
                const RequestPtr &req, ThreadContext *tc, Mode mode);
    void demap(Addr address);
    void applyRetiredInvalidations();

    bool inPageFault = false;
    /** Where the latest fetch from each virtual page went. */
    std::unordered_map<Addr, pccsim::PhysAddr> codePages;

    /** The load half of a locked operation keeps its page for the store. */
    struct
    {
        uint64_t page = ~uint64_t{0};
        pccsim::Mapping mapping;
    } locked[2];

    // O3 runs INVLPG speculatively, and runs both INVLPG and a CR3 write
    // before older stores are visible. So each is applied after it has
    // retired.
    Addr invlpgAddress = 0;
    bool invlpgPending = false;
    std::optional<bool> flushPending;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_MMU_HH__
