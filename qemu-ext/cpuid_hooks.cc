// Replaces QEMU's answer to each CPUID with ours, before the next instruction.

#include "model/sim/cpuid.hh"
#include "qemu-ext/plugin.hh"

namespace pccsim
{

using namespace qemu;

namespace
{

/** By the next instruction and RSP, since an interrupt may come first. */
std::map<std::pair<uint64_t, uint64_t>, Cpuid::Answer> cpuidAnswers;

void
onCpuid(unsigned vcpu, void *next)
{
    const auto pc = reinterpret_cast<uint64_t>(next);
    const bool user = isUser(VirtAddr{pc});
    // At low addresses, the kernel's first code runs in other modes.
    if (user && !machine->booted())
        return;
    guarded([&] {
        static const Cpuid cpuid(
            options->hardware["machine"].get<std::vector<uint64_t>>(
                "cpuid_table"));
        cpuidAnswers[{pc, readRegister(rsp)}] =
            cpuid.answer(vcpu, user, readRegister(rax), readRegister(rcx));
    });
}

void
afterCpuid(unsigned vcpu, void *pc)
{
    if (cpuidAnswers.empty())
        return;
    guarded([&] {
        const auto found = cpuidAnswers.extract(
            {reinterpret_cast<uint64_t>(pc), readRegister(rsp)});
        for (size_t i = 0; found && i < found.mapped().size(); i++)
            writeRegister(vcpu, static_cast<GdbRegister>(i),
                          found.mapped()[i]);
    });
}

} // namespace

void
hookAroundCpuid(Instruction *instruction, const Code &code, uint64_t pc)
{
    constexpr std::array<uint8_t, 2> opcode = {0x0f, 0xa2};
    const auto *host =
        static_cast<const uint8_t *>(qemu_plugin_insn_haddr(instruction));
    if (pc % bytesOf(PageSize::Base) < opcode.size() ||
        (host && std::equal(opcode.begin(), opcode.end(), host - 2))) {
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, afterCpuid,
                                               writesRegisters,
                                               reinterpret_cast<void *>(pc));
    }
    if (std::equal(opcode.begin(), opcode.end(), code.begin())) {
        qemu_plugin_register_vcpu_insn_exec_cb(
            instruction, onCpuid, readsRegisters,
            reinterpret_cast<void *>(pc + opcode.size()));
    }
}

void
archiveCpuid(Archive &archive)
{
    archive(cpuidAnswers);
}

} // namespace pccsim
