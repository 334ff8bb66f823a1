// The m5 ops that a program runs, when the run is pccsim's to control.
//
// Programs that were written for gem5 ask it to exit, to take a checkpoint, to
// switch CPUs or to reset its statistics. Any of those would end the run or
// spoil its figures, so they do nothing and return zero.

#include <gem5/asm/generic/m5ops.h>

#include "arch/x86/faults.hh"
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/x86/forms.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

/** gem5's own markers are fatal for a work item numbered 16 or more. */
Fault
run(ExecContext &xc, uint8_t op)
{
    BaseCPU &cpu = *xc.tcBase()->getCpuPtr();
    if (op == M5OP_WORK_BEGIN)
        cpu.workItemBegin();
    else if (op == M5OP_WORK_END)
        cpu.workItemEnd();
    else if (op == M5OP_PANIC)
        return std::make_shared<InvalidOpcode>();
    return NoFault;
}

} // namespace

StaticInstPtr
decodeM5Op(const ExtMachInst &inst)
{
    const uint8_t op = inst.immediate;
    // The last two only return a number.
    if (inst.opcode.type != TwoByteOpcode || inst.opcode.op != 0x04 ||
        op == M5OP_RPNS || op == M5OP_SUM)
        return nullptr;
    Microcode code("m5op", inst);
    code.compute(IntAluOp, {}, {int_reg::Rax},
                 [op](ExecContext &xc, const RegVal *, RegVal *out) {
                     out[0] = 0;
                     return run(xc, op);
                 },
                 {StaticInst::IsNonSpeculative});
    return code.finish();
}

} // namespace gem5::pcc_x86
