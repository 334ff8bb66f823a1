#include "gem5-ext/predictor_training.hh"

#include <array>

#include "arch/x86/pcstate.hh"
#include "cpu/static_inst.hh"

namespace gem5
{

using pccsim::Branch;

namespace
{

/** All that a predictor asks of the micro-op that ends a branch. */
class StandIn : public StaticInst
{
  public:
    explicit StandIn(Branch::Kind kind) : StaticInst("branch", No_OpClass)
    {
        const bool direct = kind == Branch::Conditional ||
                            kind == Branch::Jump || kind == Branch::Call;
        flags[IsControl] = true;
        flags[kind == Branch::Conditional ? IsCondControl : IsUncondControl] =
            true;
        flags[direct ? IsDirectControl : IsIndirectControl] = true;
        flags[IsCall] = kind == Branch::Call || kind == Branch::IndirectCall;
        flags[IsReturn] = kind == Branch::Return;
    }

    Fault
    execute(ExecContext *, trace::InstRecord *) const override
    {
        return NoFault;
    }

    void
    advancePC(PCStateBase &pc) const override
    {
        pc.as<X86ISA::PCState>().uEnd();
    }

    std::unique_ptr<PCStateBase>
    buildRetPC(const PCStateBase &, const PCStateBase &call) const override
    {
        std::unique_ptr<PCStateBase> after(call.clone());
        advancePC(*after);
        return after;
    }

    std::string
    generateDisassembly(Addr, const loader::SymbolTable *) const override
    {
        return mnemonic;
    }
};

} // namespace

void
trainPredictor(branch_prediction::BPredUnit &predictor,
               const pccsim::BranchHistory &history)
{
    std::array<StaticInstPtr, Branch::Kinds> standIns;
    for (size_t kind = 0; kind < standIns.size(); kind++)
        standIns[kind] = new StandIn(static_cast<Branch::Kind>(kind));

    for (const uint32_t place : history.order) {
        const Branch &branch = history.distinct.at(place);
        const StaticInstPtr &inst = standIns.at(branch.kind);
        inst->size(branch.next - branch.pc);
        X86ISA::PCState predicted(branch.pc);
        predicted.npc(branch.next);
        predictor.predict(inst, 0, predicted, 0);
        if (predicted.instAddr() != branch.target) {
            predictor.squash(0, X86ISA::PCState(branch.target),
                             branch.target != branch.next, 0);
        }
        predictor.update(0, 0);
    }
}

} // namespace gem5
