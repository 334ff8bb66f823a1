// Hooks each block of code that QEMU translates.
//
// Not modelled: QEMU translates a physical page of code once, so fetches from
// one that is mapped at several addresses all count at the first.

#include "qemu-ext/plugin.hh"

namespace pccsim
{

using namespace qemu;

namespace
{

void
onFetch(unsigned vcpu, void *pc)
{
    guarded([&] { machine->fetch(vcpu, reinterpret_cast<uint64_t>(pc)); });
}

template <unsigned accesses>
void
onStringPass(unsigned vcpu, void *data)
{
    const auto pc = reinterpret_cast<uint64_t>(data);
    // QEMU runs it once more than it repeats, to find that it has finished.
    guarded([&] {
        if (!machine->startsString(vcpu, pc))
            machine->stringPass(vcpu, pc, accesses);
    });
}

void
onBlock(unsigned vcpu, void *block)
{
    guarded(
        [&] { machine->ranBlock(vcpu, *static_cast<CodeBlock *>(block)); });
}

void
onTurnEnd(unsigned vcpu, void *)
{
    guarded([&] { machine->turnEnded(vcpu); });
}

void
onPrivileged(unsigned vcpu, void *data)
{
    const auto &what = *static_cast<const Privileged *>(data);
    for (const bool user : {false, true})
        stringsOf(vcpu, user).forgetPages();
    guarded([&] {
        if (what.op == Privileged::Op::Wrmsr) {
            machine->execute(vcpu, what.op,
                             readRegister(rdx) << 32 |
                                 static_cast<uint32_t>(readRegister(rax)),
                             readRegister(rcx));
        } else {
            machine->execute(vcpu, what.op,
                             readRegister(what.base) + what.offset +
                                 (readRegister(what.index) << what.scale),
                             0);
        }
    });
}

void
hookIfPrivileged(Instruction *instruction, const Code &code, uint64_t next)
{
    // Translated code points into this, so entries are never removed.
    static std::map<std::pair<uint64_t, Code>, Privileged> decoded;

    if (const auto what = decode(code, next)) {
        qemu_plugin_register_vcpu_insn_exec_cb(
            instruction, onPrivileged, readsRegisters,
            &(decoded[{next, code}] = *what));
    }
}

void
onClockRead(unsigned vcpu, void *system_call)
{
    guarded([&] {
        if (!system_call || systemCallReadsClock(readRegister(rax)))
            machine->readClock(vcpu);
    });
}

void
hookIfClockRead(Instruction *instruction, ClockRead read)
{
    if (read != ClockRead::No) {
        qemu_plugin_register_vcpu_insn_exec_cb(
            instruction, onClockRead, readsRegisters,
            read == ClockRead::Yes ? nullptr : instruction);
    }
}

void
onTimer(unsigned vcpu, void *user)
{
    guarded([&] { machine->timerExpired(vcpu, user != nullptr); });
}

void
addAtStart(Block *block, size_t field, size_t left_out = 0)
{
    qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(
        block, add, {scoreboard, field},
        qemu_plugin_tb_n_insns(block) - left_out);
}

CodeBlock
describe(Block *block)
{
    Instruction *const first = qemu_plugin_tb_get_insn(block, 0);
    CodeBlock found;
    found.start = machine->guest.addressOf(qemu_plugin_insn_haddr(first));
    found.pc = VirtAddr{qemu_plugin_insn_vaddr(first)};
    found.user = isUser(found.pc);

    Code code{};
    const uint64_t last = qemu_plugin_insn_vaddr(lastOf(block));
    const size_t size =
        qemu_plugin_insn_data(lastOf(block), code.data(), code.size());
    found.last = {branchKind(code), last, last + size};
    found.pauses = isPause(code);

    const auto pieceOf = [&](uint64_t pc) {
        return (pc >> CodeProfile::pieceShift) -
               (raw(found.pc) >> CodeProfile::pieceShift);
    };
    found.instructions.resize(pieceOf(last) + 1);
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        Instruction *const each = qemu_plugin_tb_get_insn(block, i);
        found.instructions[pieceOf(qemu_plugin_insn_vaddr(each))]++;
    }
    found.instructions.back() -= stringAccesses(code) != 0;
    return found;
}

void
instrumentStart(Block *block, uint64_t pc)
{
    const bool user = isUser(VirtAddr{pc});
    if (!options->bare && (user || options->snapshots)) {
        const size_t timer = user ? offsetof(VcpuCounts, userTimer)
                                  : offsetof(VcpuCounts, kernelTimer);
        qemu_plugin_register_vcpu_tb_exec_cond_cb(
            block, onTimer, noRegisters, ifAtLeast, {scoreboard, timer},
            VcpuCounts::timerExpiry, user ? block : nullptr);
        addAtStart(block, timer);
    }
    if (machine->takesShortTurns()) {
        qemu_plugin_register_vcpu_tb_exec_cond_cb(
            block, onTurnEnd, noRegisters, ifAtLeast,
            {scoreboard, offsetof(VcpuCounts, turn)}, VcpuCounts::turnLength,
            nullptr);
        addAtStart(block, offsetof(VcpuCounts, turn));
    }
    if (machine->followsBlocks()) {
        qemu_plugin_register_vcpu_tb_exec_cb(
            block, onBlock, noRegisters, &machine->addBlock(describe(block)));
    }
    if (options->survey && user) {
        addAtStart(block, offsetof(VcpuCounts, blocks) +
                              sizeof(uint64_t) * Survey::counterOf(pc));
    }
}

void
countAccesses(Instruction *instruction, const Code &code)
{
    const Field count{scoreboard, offsetof(VcpuCounts, accesses)};
    if (isMadeInPieces(code)) {
        qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(instruction, add,
                                                            count, 1);
    } else if (!registersOnly(code)) {
        qemu_plugin_register_vcpu_mem_inline_per_vcpu(
            instruction, loadsAndStores, add, count, 1);
    }
}

} // namespace

Instruction *
lastOf(Block *block)
{
    return qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);
}

Code
codeOf(Instruction *instruction)
{
    Code code{};
    qemu_plugin_insn_data(instruction, code.data(), code.size());
    return code;
}

void
instrument(Block *block)
{
    const size_t count = qemu_plugin_tb_n_insns(block);
    const uint64_t first =
        qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, 0));
    const bool user = isUser(VirtAddr{first});
    const bool modelled = !options->bare && machine->modelling() &&
                          (user || options->modelKernel);
    const bool exact = modelled || (user && options->exactInstructions);
    const size_t retired = user ? offsetof(VcpuCounts, userInstructions)
                                : offsetof(VcpuCounts, kernelInstructions);
    // QEMU runs a repeated string instruction again for each pass, and always
    // as the last of its block. Machine::startsString() counts that one.
    const unsigned string = !options->bare && (exact || machine->loaded())
                                ? stringAccesses(codeOf(lastOf(block)))
                                : 0;
    instrumentStart(block, first);
    if (!exact && !options->bare)
        addAtStart(block, retired, string != 0);

    const uint16_t alias = machine->sources() ? hookForProfile(block) : 0;

    uint64_t last_page = 0;
    uint64_t uncounted = 0;
    Code before{};
    for (size_t i = 0; i < count; i++) {
        Instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        const uint64_t pc = qemu_plugin_insn_vaddr(instruction);
        Code code{};
        const size_t size =
            qemu_plugin_insn_data(instruction, code.data(), code.size());
        machine->guest.noteCode(qemu_plugin_insn_haddr(instruction));
        hookAroundCpuid(instruction, code, pc);

        // An instruction that faults runs again, so each is counted only after
        // it has run. Nothing can follow a block's last instruction, so that
        // one is counted beforehand.
        const bool last = i + 1 == count;
        if (exact && (last || (uncounted && !registersOnly(code)))) {
            qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(
                instruction, add, {scoreboard, retired},
                std::exchange(uncounted, 0) + (last && !string));
        }
        uncounted++;
        void *const data = reinterpret_cast<void *>(pc);
        const bool fast = isFastString(code);
        if (fast) {
            hookFastString(instruction, {pc, stringAccesses(code) == 2,
                                         last && string, modelled, alias});
        } else if (last && string) {
            qemu_plugin_register_vcpu_insn_exec_cb(
                instruction, string == 1 ? onStringPass<1> : onStringPass<2>,
                noRegisters, data);
        }
        if (!user)
            hookIfPrivileged(instruction, code, pc + size);
        else if (!options->bare && machine->booted())
            hookIfClockRead(instruction, clockReadBy(code, before, pc));
        before = code;
        if (options->survey && user && !stringAccesses(code))
            countAccesses(instruction, code);
        if (!modelled)
            continue;

        const uint64_t page = pageNumber(VirtAddr{pc}, PageSize::Base);
        if (std::exchange(last_page, page) != page) {
            qemu_plugin_register_vcpu_insn_exec_cond_cb(
                instruction, onFetch, noRegisters, ifNotEqual,
                {scoreboard, offsetof(VcpuCounts, fetchPage)}, page, data);
        }
        if (!fast && !registersOnly(code))
            hookAccesses(instruction, code, pc, alias);
    }
}

} // namespace pccsim
