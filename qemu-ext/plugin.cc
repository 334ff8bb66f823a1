// The entry point of QEMU's TCG plugin. It instruments each block of code that
// QEMU translates, and passes the events to Machine. All vCPUs must run on one
// thread, which QEMU's -icount option ensures.
//
// Not modelled: QEMU translates a physical page of code once, so fetches from
// one that is mapped at several addresses all count at the first.

#include <chrono>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

#include "model/sim/cpuid.hh"
#include "qemu-ext/fast_strings.hh"
#include "qemu-ext/internals.hh"
#include "qemu-ext/machine.hh"
#include "qemu-ext/plugin_api.hh"

namespace pccsim
{

namespace
{

using namespace qemu;

// In the order of their numbers in instructions.
constexpr std::array<const char *, 16> registerNames = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
    "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
constexpr int rax = 0;
constexpr int rcx = 1;
constexpr int rdx = 2;
constexpr int rsp = 4;
constexpr int rsi = 6;
constexpr int rdi = 7;

uint64_t pluginId;
Machine *machine;
const Options *options;
Scoreboard *scoreboard;
std::array<Register *, registerNames.size()> registers;
std::deque<FastStrings> strings;
const Cpuid *cpuid;
/** By the next instruction and RSP, since an interrupt may come first. */
std::map<std::pair<void *, uint64_t>, Cpuid::Answer> cpuidAnswers;

/** An exception must not unwind into QEMU. */
template <class Action>
void
guarded(Action action) noexcept
{
    try {
        action();
    } catch (const std::exception &error) {
        std::cerr << "fatal: pccsim plugin: " << error.what() << std::endl;
        std::_Exit(EXIT_FAILURE);
    }
}

uint64_t
readRegister(int number)
{
    static Array<uint8_t> *const buffer = g_byte_array_new();
    uint64_t value = 0;
    if (number == Privileged::none)
        return value;
    g_byte_array_set_size(buffer, 0);
    if (qemu_plugin_read_register(registers[number], buffer) != sizeof(value))
        throw std::runtime_error("cannot read a guest register");
    std::memcpy(&value, buffer->data, sizeof(value));
    return value;
}

/** What QEMU's word for an access says. Asking QEMU takes two slow calls. */
struct Shape
{
    uint32_t info = UINT32_MAX;
    uint16_t bytes = 0;
    Kind kind = Kind::Load;
};

[[gnu::noinline]] Shape
askShape(uint32_t info)
{
    return {info, static_cast<uint16_t>(1 << qemu_plugin_mem_size_shift(info)),
            qemu_plugin_mem_is_store(info) ? Kind::Store : Kind::Load};
}

Shape
shapeOf(uint32_t info)
{
    static std::array<Shape, 256> known;
    Shape &shape = known[info * 0x9e3779b1 >> 24];
    if (shape.info != info)
        shape = askShape(info);
    return shape;
}

template <Kind kind>
[[gnu::noinline]] void
onSlowAccess(unsigned vcpu, uint32_t info, uint64_t address, uint64_t pc)
{
    guarded([&] {
        machine->access(vcpu, kind, address, pc, shapeOf(info).bytes);
    });
}

template <Kind kind>
void
onAccess(unsigned vcpu, uint32_t info, uint64_t address, void *data)
{
    const auto pc = reinterpret_cast<uint64_t>(data);
    guarded([&] {
        if (!machine->quickAccess<kind>(vcpu, address, pc))
            onSlowAccess<kind>(vcpu, info, address, pc);
    });
}

void
onPiece(unsigned vcpu, uint32_t info, uint64_t address, void *data)
{
    const auto pc = reinterpret_cast<uint64_t>(data);
    const Shape shape = shapeOf(info);
    guarded([&] {
        machine->accessPiece(vcpu, shape.kind, address, pc, shape.bytes);
    });
}

void
onCpuid(unsigned vcpu, void *next)
{
    const bool user = isUser(VirtAddr{reinterpret_cast<uint64_t>(next)});
    // At low addresses, the kernel's first code runs in other modes.
    if (user && !machine->booted())
        return;
    guarded([&] {
        cpuidAnswers[{next, readRegister(rsp)}] =
            cpuid->answer(vcpu, user, readRegister(rax), readRegister(rcx));
    });
}

void
afterCpuid(unsigned vcpu, void *pc)
{
    if (cpuidAnswers.empty())
        return;
    guarded([&] {
        const auto found = cpuidAnswers.extract({pc, readRegister(rsp)});
        for (size_t i = 0; found && i < found.mapped().size(); i++)
            writeRegister(vcpu, static_cast<GdbRegister>(i),
                          found.mapped()[i]);
    });
}

/** QEMU's own answer to CPUID is replaced before the next instruction. */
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

FastStrings &
stringsOf(unsigned vcpu, bool user)
{
    return strings[2 * vcpu + user];
}

/** The firmware's strings run in other modes, and are left to QEMU. */
FastStrings *
stringsAt(unsigned vcpu, const StringSite &site)
{
    const bool user = isUser(VirtAddr{site.pc});
    return user && !machine->booted() ? nullptr : &stringsOf(vcpu, user);
}

void
onFastString(unsigned vcpu, void *data)
{
    const auto &site = *static_cast<const StringSite *>(data);
    FastStrings *const own = stringsAt(vcpu, site);
    if (!own)
        return;
    guarded([&] {
        const FastString now = {
            readRegister(rdi), site.copies ? readRegister(rsi) : 0,
            readRegister(rcx), 0,
            site.copies,       false};
        const auto next =
            own->start(site, now, site.copies ? 0 : readRegister(rax));
        if (!next)
            return;
        writeRegister(vcpu, GdbRegister::Rdi, next->to);
        writeRegister(vcpu, GdbRegister::Rcx, next->count);
        if (site.copies)
            writeRegister(vcpu, GdbRegister::Rsi, next->from);
    });
}

void
onFastStringAccess(unsigned vcpu, uint32_t info, uint64_t address, void *data)
{
    const auto &site = *static_cast<const StringSite *>(data);
    FastStrings *const own = stringsAt(vcpu, site);
    if (!own)
        return;
    const Shape shape = shapeOf(info);
    const Place *const place = qemu_plugin_get_hwaddr(info, address);
    std::optional<PhysAddr> memory;
    if (place && !qemu_plugin_hwaddr_is_io(place))
        memory = PhysAddr{qemu_plugin_hwaddr_phys_addr(place)};
    guarded([&] { own->accessed(site, shape.kind, shape.bytes, memory); });
}

void
hookFastString(Instruction *instruction, const StringSite &wanted)
{
    // Translated code points into this, so entries are never removed.
    static std::map<std::tuple<uint64_t, bool, bool, bool>, StringSite> sites;

    StringSite *const site =
        &(sites[{wanted.pc, wanted.copies, wanted.counted, wanted.modelled}] =
              wanted);
    qemu_plugin_register_vcpu_insn_exec_cb(instruction, onFastString,
                                           writesRegisters, site);
    qemu_plugin_register_vcpu_mem_cb(instruction, onFastStringAccess,
                                     noRegisters, loadsAndStores, site);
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
hookAccesses(Instruction *instruction, const Code &code, void *pc)
{
    const auto hook = [&](OnAccess *action, int directions) {
        qemu_plugin_register_vcpu_mem_cb(instruction, action, noRegisters,
                                         directions, pc);
    };
    if (isMadeInPieces(code))
        return hook(onPiece, loadsAndStores);
    hook(onAccess<Kind::Load>, loads);
    hook(onAccess<Kind::Store>, stores);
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

    uint64_t last_page = 0;
    uint64_t uncounted = 0;
    Code before{};
    for (size_t i = 0; i < count; i++) {
        Instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        const uint64_t pc = qemu_plugin_insn_vaddr(instruction);
        Code code{};
        const size_t size =
            qemu_plugin_insn_data(instruction, code.data(), code.size());
        machine->guest.noteCode(pc, qemu_plugin_insn_haddr(instruction));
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
                                         last && string, modelled});
        } else if (last && string) {
            qemu_plugin_register_vcpu_insn_exec_cb(
                instruction, string == 1 ? onStringPass<1> : onStringPass<2>,
                noRegisters, data);
        }
        if (!user)
            hookIfPrivileged(instruction, code, pc + size);
        else if (options->warmLines && machine->booted())
            hookIfClockRead(instruction, clockReadBy(code, before, pc));
        before = code;
        if (!modelled)
            continue;

        const uint64_t page = pageNumber(VirtAddr{pc}, PageSize::Base);
        if (std::exchange(last_page, page) != page) {
            qemu_plugin_register_vcpu_insn_exec_cond_cb(
                instruction, onFetch, noRegisters, ifNotEqual,
                {scoreboard, offsetof(VcpuCounts, fetchPage)}, page, data);
        }
        if (!fast && !registersOnly(code))
            hookAccesses(instruction, code, data);
    }
}

/** Runs when the guest first executes: all vCPUs exist by then. */
void
startProgressThread()
{
    std::thread([] {
        for (;;) {
            std::this_thread::sleep_for(std::chrono::seconds(1));
            machine->reportProgress();
        }
    }).detach();
}

void
onTranslate(uint64_t, Block *block)
{
    static bool started = false;
    guarded([&] {
        if (!std::exchange(started, true))
            startProgressThread();
        instrument(block);
    });
}

unsigned
coreCount()
{
    return options->hardware["machine"].get<unsigned>("cores");
}

/** QEMU keeps a scoreboard as one array, which it grows before it announces a
 * vCPU. */
void
findCounts()
{
    machine->counts =
        static_cast<VcpuCounts *>(qemu_plugin_scoreboard_find(scoreboard, 0));
}

void
onVcpuInit(uint64_t, unsigned vcpu)
{
    guarded([&] {
        findCounts();
        if (coreCount() > 1)
            translateAsParallel(vcpu);
    });
    const Array<RegisterInfo> *all = qemu_plugin_get_registers();
    for (unsigned i = 0; i < all->size; i++) {
        for (size_t number = 0; number < registerNames.size(); number++) {
            if (!std::strcmp(all->data[i].name, registerNames[number]))
                registers[number] = all->data[i].handle;
        }
    }
}

void
subscribe(uint64_t id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, onTranslate);
}

Options
readOptions(const std::vector<std::string> &arguments)
{
    const std::string prefix = "options=";
    if (arguments.size() != 1 || arguments[0].rfind(prefix, 0) != 0)
        throw std::invalid_argument("give the one argument options=FILE");
    std::ostringstream text;
    if (!(text << std::ifstream(arguments[0].substr(prefix.size())).rdbuf()))
        throw std::invalid_argument("cannot read " + arguments[0]);
    return {JsonTable(text.str())};
}

void
install(uint64_t id, const std::vector<std::string> &arguments)
{
    MemoryWriter *const write_memory = memoryWriter();
    pluginId = id;
    scoreboard = qemu_plugin_scoreboard_new(sizeof(VcpuCounts));
    options = new Options(readOptions(arguments));
    machine = new Machine(*options);
    machine->retranslate = [] { qemu_plugin_reset(pluginId, subscribe); };
    cpuid = new Cpuid(options->hardware["machine"].get<std::vector<uint64_t>>(
        "cpuid_table"));
    machine->growQemuTlb = flushQemuTlb;
    machine->endTurn = endTurn;
    machine->guestClock = guestClock;
    machine->replaceClock = replaceClock;
    for (unsigned index = 0; index < 2 * coreCount(); index++)
        strings.emplace_back(*machine, index / 2, write_memory);
    qemu_plugin_register_vcpu_init_cb(id, onVcpuInit);
    subscribe(id);
}

} // namespace

} // namespace pccsim

extern "C" {

[[gnu::visibility("default")]] int qemu_plugin_version = qemu::apiVersion;

[[gnu::visibility("default")]] int
qemu_plugin_install(uint64_t id, const void *, int argc, char **argv)
{
    pccsim::guarded([&] { pccsim::install(id, {argv, argv + argc}); });
    return 0;
}

} // extern "C"
