// Shows the source profile the guest's calls to its allocator and to Linux.

#include "qemu-ext/plugin.hh"

namespace pccsim
{

using namespace qemu;

namespace
{

constexpr uint64_t pageBytes = CodeIndex::pageBytes;
constexpr std::array<uint8_t, 2> systemCall = {0x0f, 0x05};

Process &
processOn(unsigned vcpu)
{
    return machine->sources()->processOf(machine->rootOf(vcpu));
}

/** Only while some call is open do returns need a look. */
void
watchReturns()
{
    for (unsigned vcpu = 0; vcpu < strings.size() / 2; vcpu++)
        machine->countsOf(vcpu).openCalls =
            machine->sources()->tables.openCalls;
}

Registers
arguments()
{
    Registers now{};
    now.rdi = readRegister(rdi);
    now.rsi = readRegister(rsi);
    now.rdx = readRegister(rdx);
    now.rsp = readRegister(rsp);
    return now;
}

Registers
results()
{
    Registers now{};
    now.rax = readRegister(rax);
    now.rsp = readRegister(rsp);
    now.rbp = readRegister(rbp);
    return now;
}

void
onHeapCall(unsigned vcpu, void *data)
{
    const auto call = static_cast<HeapCall>(reinterpret_cast<uintptr_t>(data));
    guarded([&] {
        Registers now{};
        if (call == HeapCall::Free)
            now.rdi = readRegister(rdi);
        processOn(vcpu).entered(call,
                                call == HeapCall::Free ? now : arguments());
        watchReturns();
    });
}

void
onReturn(unsigned vcpu, void *)
{
    guarded([&] {
        Registers after = results();
        after.rsp += sizeof(uint64_t);
        processOn(vcpu).returned(after, std::nullopt);
        watchReturns();
    });
}

void
onSystemCall(unsigned vcpu, void *)
{
    guarded([&] {
        Registers now = arguments();
        now.rax = readRegister(rax);
        now.r10 = readRegister(r10);
        now.r8 = readRegister(r8);
        processOn(vcpu).systemCall(now);
    });
}

void
afterSystemCall(unsigned vcpu, void *)
{
    guarded([&] { processOn(vcpu).resumed(results(), readRegister(rip)); });
}

} // namespace

uint16_t
hookForProfile(Block *block)
{
    Instruction *const first = qemu_plugin_tb_get_insn(block, 0);
    const uint64_t pc = qemu_plugin_insn_vaddr(first);
    const auto *host = static_cast<uint8_t *>(qemu_plugin_insn_haddr(first));
    if (!host || !isUser(VirtAddr{pc}) || !machine->booted())
        return 0;
    const uint64_t offset = pc % pageBytes;
    if (offset < systemCall.size() ||
        std::equal(systemCall.begin(), systemCall.end(), host - 2)) {
        qemu_plugin_register_vcpu_insn_exec_cb(first, afterSystemCall,
                                               readsRegisters, nullptr);
    }
    CodeIndex &index = machine->sources()->tables.code;
    const CodeIndex::Found found = index.find(host - offset);
    if (const auto &file = index.files[found.file]) {
        if (const HeapCall call = file->callAt(found.address + offset);
            call != HeapCall::None) {
            qemu_plugin_register_vcpu_insn_exec_cb(
                first, onHeapCall, readsRegisters,
                reinterpret_cast<void *>(static_cast<uintptr_t>(call)));
        }
    }

    Instruction *const last = lastOf(block);
    const Code code = codeOf(last);
    if (std::equal(systemCall.begin(), systemCall.end(), code.begin())) {
        qemu_plugin_register_vcpu_insn_exec_cb(last, onSystemCall,
                                               readsRegisters, nullptr);
    } else if (branchKind(code) == Branch::Return) {
        qemu_plugin_register_vcpu_insn_exec_cond_cb(
            last, onReturn, readsRegisters, ifNotEqual,
            {scoreboard, offsetof(VcpuCounts, openCalls)}, 0, nullptr);
    }

    static std::unordered_map<uint64_t, std::vector<const uint8_t *>> aliases;
    std::vector<const uint8_t *> &known = aliases[pc - offset];
    const auto alias = std::find(known.begin(), known.end(), host - offset);
    const auto number = static_cast<uint16_t>(alias - known.begin());
    if (alias == known.end())
        known.push_back(host - offset);
    return number;
}

} // namespace pccsim
