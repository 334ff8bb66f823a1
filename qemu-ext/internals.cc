#include "qemu-ext/internals.hh"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <string>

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

void
replaceClock(std::function<uint64_t()> busy)
{
    using Clock = int64_t();
    static Clock *const instructions = find<Clock>("icount_get_raw");
    static const std::function<uint64_t()> since = std::move(busy);
    static const int64_t before = instructions();
    Clock *const ours = [] {
        const int64_t slept = internals().clock() - instructions();
        return before + slept + static_cast<int64_t>(since());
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
