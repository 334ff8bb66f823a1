#include "qemu-ext/internals.hh"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

namespace pccsim
{

namespace
{

template <class Function>
Function *
find(const char *name)
{
    if (void *found = dlsym(RTLD_DEFAULT, name))
        return reinterpret_cast<Function *>(found);
    throw std::runtime_error(
        "this QEMU hides its function " + std::string(name) +
        "; pccsim needs one built with --enable-modules, such as Debian's");
}

struct Internals
{
    void *(*cpu)(int) = find<void *(int)>("qemu_get_cpu");
    void (*flush)(void *) = find<void(void *)>("tlb_flush");
    void (*leave)(void *) = find<void(void *)>("cpu_exit");
    void (*setFlags)(void *,
                     bool) = find<void(void *, bool)>("tcg_cpu_init_cflags");
    int (*writeRegister)(void *, void *, int) =
        find<int(void *, void *, int)>("x86_cpu_gdb_write_register");
    int64_t (*clock)() = find<int64_t()>("icount_get");
    int64_t (*instructions)() = find<int64_t()>("icount_get_raw");
    MemoryWriter *writeMemory = find<MemoryWriter>("cpu_physical_memory_rw");
};

const Internals &
internals()
{
    static const Internals all;
    return all;
}

void *
cpuState(unsigned vcpu)
{
    return internals().cpu(static_cast<int>(vcpu));
}

} // namespace

const void *
flushQemuTlb(unsigned vcpu)
{
    internals().flush(cpuState(vcpu));
    return cpuState(vcpu);
}

void
endTurn(unsigned vcpu)
{
    internals().leave(cpuState(vcpu));
}

void
translateAsParallel(unsigned vcpu)
{
    internals().setFlags(cpuState(vcpu), true);
}

uint64_t
guestClock()
{
    return internals().clock();
}

uint64_t
guestInstructions()
{
    return internals().instructions();
}

void
replaceClock(std::function<uint64_t()> busy)
{
    using Clock = int64_t();
    static const std::function<uint64_t()> since = std::move(busy);
    Clock *const ours = [] {
        const int64_t slept = internals().clock() - internals().instructions();
        return slept + static_cast<int64_t>(since());
    };
    // The accelerator's table has the clock twice, once for the timers and
    // once for the counter. Where it has them depends on QEMU's version.
    constexpr size_t longestTable = 48;
    Clock **const table = find<Clock **()>("cpus_get_accel")();
    Clock **place = table;
    for (int left = 2; left; left--) {
        place = std::find(place, table + longestTable, internals().clock);
        if (place == table + longestTable) {
            throw std::runtime_error("this QEMU's clock cannot be replaced; "
                                     "set sample.pace=false");
        }
        *place = ours;
    }
}

uint8_t *
guestMemory()
{
    // The firmware hides some of the first megabyte.
    constexpr uint64_t address = 1 << 20;
    uint64_t length = 1;
    const auto map =
        find<uint8_t *(uint64_t, uint64_t *, bool)>("cpu_physical_memory_map");
    return map(address, &length, false) - address;
}

void
stopGuest(unsigned vcpus, void (*then)())
{
    using Work = void(void *, void *);
    static void (*pending)();
    static const auto stop = find<int()>("vm_shutdown");
    pending = then;
    // QEMU does a vCPU's work before its next turn, whichever comes first.
    Work *const work = [](void *, void *) {
        if (const auto next = std::exchange(pending, nullptr)) {
            stop();
            std::thread(next).detach();
        }
    };
    const auto queue = find<void(void *, Work *, void *)>("async_run_on_cpu");
    for (unsigned vcpu = 0; vcpu < vcpus; vcpu++)
        queue(cpuState(vcpu), work, nullptr);
}

MemoryWriter *
memoryWriter()
{
    return internals().writeMemory;
}

void
writeRegister(unsigned vcpu, GdbRegister which, uint64_t value)
{
    internals().writeRegister(cpuState(vcpu), &value, static_cast<int>(which));
}

} // namespace pccsim
