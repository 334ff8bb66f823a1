// Stops the run at an instruction beyond baseline x86-64.
//
// The guest is told that its CPU has none of these. gem5 would run many all
// the same, and not always rightly: it runs AVX as if it were SSE.

#include <algorithm>

#include "gem5-ext/x86/forms.hh"
#include "sim/faults.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

class StopRun : public FaultBase
{
  public:
    explicit StopRun(std::string message) : message(std::move(message)) {}

    FaultName
    name() const override
    {
        return "unimplemented instruction";
    }

    void
    invoke(ThreadContext *tc, const StaticInstPtr &) override
    {
        fatal("%s", message);
    }

  private:
    const std::string message;
};

bool
isBeyondBaseline(const ExtMachInst &inst)
{
    // SSE3's instructions and POPCNT, by prefix and opcode.
    constexpr int later[] = {0xf212, 0xf312, 0xf316, 0x667c, 0xf27c, 0x667d,
                             0xf27d, 0x66d0, 0xf2d0, 0xf2f0, 0xf3b8};
    constexpr uint8_t amd3dNow = 0x0f;
    const uint8_t opcode = inst.opcode.op;
    if (inst.opcode.type == OneByteOpcode) // FISTTP
        return (opcode == 0xdb || opcode == 0xdd || opcode == 0xdf) &&
               hasMemoryOperand(inst) && inst.modRM.reg == 1;
    const bool cmpxchg16b =
        opcode == 0xc7 && inst.modRM.reg == 1 && inst.rex.w;
    return inst.opcode.type != TwoByteOpcode || opcode == amd3dNow ||
           cmpxchg16b ||
           std::count(std::begin(later), std::end(later),
                      ssePrefix(inst) << 8 | opcode);
}

} // namespace

Fault
stopRun(const std::string &name, const char *reason)
{
    // scripts/pccsim/engines/gem5.py looks for these words, which are gem5's.
    return std::make_shared<StopRun>(
        csprintf("instruction '%s' unimplemented: %s", name, reason));
}

StaticInstPtr
decodeUnsupported(const ExtMachInst &inst, const std::string &name)
{
    // What gem5 does not know raises #UD, as on a real CPU that lacks it.
    if (name == "ud2" || name == "unknown" ||
        !(inst.vex.present || isBeyondBaseline(inst)))
        return nullptr;
    // Some of gem5's names end with the kinds of their operands.
    std::string stem = name.substr(0, name.find('_'));
    if (stem == "cmpxchg8b")
        stem = "cmpxchg16b";
    return faulting("unsupported", inst,
                    stopRun(inst.vex.present ? "v" + stem : stem,
                            "it is not part of baseline x86-64, so build "
                            "with -march=x86-64"));
}

} // namespace gem5::pcc_x86
