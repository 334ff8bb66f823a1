// Passes the guest's loads and stores to Machine.

#include "qemu-ext/plugin.hh"

namespace pccsim
{

using namespace qemu;

namespace
{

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
onSlowAccess(unsigned vcpu, uint32_t info, uint64_t address, void *data)
{
    const uint64_t pc = machine->takeAlias(reinterpret_cast<uint64_t>(data));
    guarded([&] {
        machine->access(vcpu, kind, address, pc, shapeOf(info).bytes);
    });
}

template <Kind kind, bool user, bool keepsLines>
void
onAccess(unsigned vcpu, uint32_t info, uint64_t address, void *pc)
{
    guarded([&] {
        if (!machine->quickAccess<kind, user, keepsLines>(vcpu, address))
            onSlowAccess<kind>(vcpu, info, address, pc);
    });
}

template <Kind kind>
OnAccess *
actionFor(bool user)
{
    if (!machine->hasQuickAccesses())
        return onSlowAccess<kind>;
    if (machine->keepsLines())
        return user ? onAccess<kind, true, true> : onAccess<kind, false, true>;
    return user ? onAccess<kind, true, false> : onAccess<kind, false, false>;
}

void
onPiece(unsigned vcpu, uint32_t info, uint64_t address, void *data)
{
    const uint64_t pc = machine->takeAlias(reinterpret_cast<uint64_t>(data));
    const Shape shape = shapeOf(info);
    guarded([&] {
        machine->accessPiece(vcpu, shape.kind, address, pc, shape.bytes);
    });
}

/** The source profile reads RIP. */
int
accessNeeds()
{
    return machine->sources() ? readsRegisters : noRegisters;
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

} // namespace

FastStrings &
stringsOf(unsigned vcpu, bool user)
{
    return strings[2 * vcpu + user];
}

void
hookFastString(Instruction *instruction, const StringSite &wanted)
{
    // Translated code points into this, so entries are never removed.
    static std::map<std::tuple<uint64_t, bool, bool, bool, uint16_t>,
                    StringSite>
        sites;

    StringSite *const site =
        &(sites[{wanted.pc, wanted.copies, wanted.counted, wanted.modelled,
                 wanted.alias}] = wanted);
    qemu_plugin_register_vcpu_insn_exec_cb(instruction, onFastString,
                                           writesRegisters, site);
    qemu_plugin_register_vcpu_mem_cb(instruction, onFastStringAccess,
                                     accessNeeds(), loadsAndStores, site);
}

void
hookAccesses(Instruction *instruction, const Code &code, uint64_t pc,
             uint16_t alias)
{
    void *const data = reinterpret_cast<void *>(Machine::withAlias(pc, alias));
    const auto hook = [&](OnAccess *action, int directions) {
        qemu_plugin_register_vcpu_mem_cb(instruction, action, accessNeeds(),
                                         directions, data);
    };
    if (isMadeInPieces(code))
        return hook(onPiece, loadsAndStores);
    const bool user = isUser(VirtAddr{pc});
    hook(actionFor<Kind::Load>(user), loads);
    hook(actionFor<Kind::Store>(user), stores);
}

} // namespace pccsim
