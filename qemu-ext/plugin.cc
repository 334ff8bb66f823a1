// The entry point of QEMU's TCG plugin, which sets the rest of it up.

#include "qemu-ext/plugin.hh"

#include <chrono>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

namespace pccsim
{

using namespace qemu;

namespace
{

// In the order of their numbers in instructions.
constexpr std::array<const char *, 17> registerNames = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8",
    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip"};

uint64_t pluginId;
std::array<Register *, registerNames.size()> registers;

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
        if (!std::exchange(started, true)) {
            machine->start();
            startProgressThread();
        }
        instrument(block);
    });
}

unsigned
coreCount()
{
    return options->hardware["machine"].get<unsigned>("cores");
}

/** A scoreboard is one array, which QEMU grows before it announces a vCPU. */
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
        if (vcpu + 1 == coreCount() && !options->restore.empty())
            restoreCheckpoint();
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
    machine->checkpoint = takeCheckpoint;
    if (SourceProfile *sources = machine->sources()) {
        // Within a block, RIP is right only in its page.
        sources->exactPc = [](uint64_t pc) {
            constexpr uint64_t page = bytesOf(PageSize::Base);
            return (readRegister(rip) & -page) + pc % page;
        };
    }
    for (unsigned index = 0; index < 2 * coreCount(); index++)
        strings.emplace_back(*machine, index / 2, write_memory);
    qemu_plugin_register_vcpu_init_cb(id, onVcpuInit);
    subscribe(id);
}

} // namespace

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
