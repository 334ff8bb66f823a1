#include "model/profile/process.hh"

#include <sys/mman.h>
#include <sys/syscall.h>

namespace pccsim
{

namespace
{

// Without optimisation, eight of them can be a std::vector's.
constexpr size_t mostFrames = 12;
// The guest does not randomise its addresses, and maps nothing this high.
constexpr AddressRange mainStack{0x7ffff8000000, 0x7ffffffff000};
// An allocator's frames take less than this.
constexpr uint64_t allocatorStack = 2048;

bool
failed(uint64_t result)
{
    return result > -uint64_t{4096};
}

AddressRange
pagesFrom(uint64_t start, uint64_t bytes)
{
    return {start, start + (bytes + 4095) / 4096 * 4096};
}

} // namespace

uint32_t
ProfileTables::numberOf(const Structure &structure)
{
    const auto [found, fresh] = numbers.try_emplace(structure, sizes.size());
    if (fresh)
        sizes.emplace_back();
    return found->second;
}

Process::Process(ProfileTables &tables, PhysAddr root, const Process *parent)
    : codeVersion(++tables.changes), dataVersion(codeVersion), tables(tables),
      root(root), layout(parent ? parent->layout : std::make_shared<Layout>())
{}

Process::~Process()
{
    tables.openCalls -= calls.size();
}

Process::Layout &
Process::change()
{
    dataVersion = ++tables.changes;
    if (layout.use_count() > 1)
        layout = std::make_shared<Layout>(*layout);
    return *layout;
}

std::optional<PhysAddr>
Process::translate(uint64_t address) const
{
    const Paging paging{root};
    const Walk walk =
        walkQuietly({VirtAddr{address}}, paging, [this](const Walk &each) {
            uint64_t entry = 0;
            tables.engine.readMemory(each.entryAddress(), &entry,
                                     sizeof(entry));
            return entry;
        });
    if (walk.fault() != Fault::None)
        return std::nullopt;
    return walk.mapping().translate(VirtAddr{address});
}

/** The address must be aligned. Gives 0 if it is not mapped. */
uint64_t
Process::wordAt(uint64_t address)
{
    const uint64_t page = address & -pageBytes;
    if (!latestPage || latestPage->first != page) {
        const auto frame = translate(page);
        if (!frame)
            return 0;
        latestPage = {page, *frame};
    }
    uint64_t word = 0;
    tables.engine.readMemory(latestPage->second + (address - page), &word,
                             sizeof(word));
    return word;
}

std::string
Process::textAt(uint64_t address)
{
    std::string text;
    for (; text.size() < pageBytes; address++) {
        const auto letter =
            static_cast<char>(wordAt(address & -8) >> address % 8 * 8);
        if (!letter)
            break;
        text += letter;
    }
    return text;
}

const Process::CodePage &
Process::pageOf(uint64_t pc)
{
    static const CodePage absent;
    const uint64_t start = pc & -pageBytes;
    if (const auto known = pages.find(start); known != pages.end())
        return known->second;
    CodeIndex::Page bytes;
    const auto frame = translate(start);
    if (!frame || !tables.engine.readMemory(*frame, bytes.data(), pageBytes))
        return absent;
    CodePage &page = pages[start];
    for (size_t at = 0; at + 1 < pageBytes; at++)
        page.systemCalls[at] = bytes[at] == 0x0f && bytes[at + 1] == 0x05;
    page.found = tables.code.find(bytes.data());
    if (const auto &file = tables.code.files[page.found.file]) {
        const uint64_t bias = start - page.found.address;
        const Module module{file->end + bias, page.found.file, bias};
        if (modules.try_emplace(file->start + bias, module).second)
            dataVersion = ++tables.changes;
    }
    return page;
}

CodePlace
Process::placeOf(uint64_t pc)
{
    const CodeIndex::Found found = pageOf(pc).found;
    return {found.file, found.file ? found.address + pc % pageBytes : pc};
}

/** Unwinds the stack, from an instruction that follows a call. */
uint32_t
Process::madeAt(Structure::Kind kind, uint64_t pc, const Registers &now)
{
    Structure made{kind};
    made.places.reserve(mostFrames);
    for (uint64_t rsp = now.rsp, rbp = now.rbp;
         pc && made.places.size() < mostFrames; pc = wordAt(rsp - 8)) {
        const auto [step, fresh] = steps.try_emplace(pc);
        auto &[place, rule] = step->second;
        if (fresh) {
            place = placeOf(pc - 1);
            if (const auto &file = tables.code.files[place.first])
                rule = file->ruleAt(place.second);
        }
        made.places.push_back(place);
        if (rule.base == ElfFile::Rule::Unknown)
            break;
        rsp = (rule.base == ElfFile::Rule::Rbp ? rbp : rsp) + rule.offset;
        rbp = rule.rbpAt ? wordAt(rsp + rule.rbpAt) : rbp;
    }
    return tables.numberOf(made);
}

void
Process::add(Ranges &ranges, AddressRange extent, uint32_t structure)
{
    ProfileTables::Sizes &sizes = tables.sizes[structure];
    sizes.bytes = std::max(sizes.bytes, ranges.add(extent, structure));
    if (!sizes.firstAddress)
        sizes.firstAddress = extent.start;
}

void
Process::entered(HeapCall call, const Registers &before)
{
    if (call == HeapCall::Free) {
        change().heap.eraseAt(before.rdi);
    } else {
        tables.openCalls +=
            calls.insert_or_assign(before.rsp, std::pair(call, before)).second;
    }
}

void
Process::returned(const Registers &after, std::optional<uint64_t> pc)
{
    const auto open = calls.extract(after.rsp - 8);
    if (!open)
        return;
    tables.openCalls--;
    latestPage.reset();
    const auto &[call, given] = open.mapped();
    uint64_t start = after.rax;
    uint64_t bytes = given.rsi;
    if (call == HeapCall::Malloc) {
        bytes = given.rdi;
    } else if (call == HeapCall::Calloc) {
        bytes *= given.rdi;
    } else if (call == HeapCall::PosixAligned) {
        start = static_cast<uint32_t>(after.rax) ? 0 : wordAt(given.rdi);
        bytes = given.rdx;
    } else if (call == HeapCall::Realloc && (start || !bytes)) {
        change().heap.eraseAt(given.rdi);
    }
    if (!start || !isUser(VirtAddr{start | bytes}))
        return;
    const uint64_t caller = pc ? *pc : wordAt(after.rsp - 8);
    const uint32_t structure = madeAt(Structure::Heap, caller, after);
    add(change().heap, {start, start + bytes}, structure);
}

void
Process::systemCall(const Registers &before)
{
    switch (before.rax) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_brk:
    case SYS_open:
    case SYS_openat:
        systemCalls[before.rsp] = before;
        return;
    case SYS_close:
        if (layout->openFiles.count(before.rdi))
            change().openFiles.erase(before.rdi);
        return;
    default:
        return;
    }
}

void
Process::unmap(AddressRange extent)
{
    change().mappings.erase(extent);
    layout->heap.erase(extent);
    const auto first = modules.lower_bound(extent.start);
    const auto last = modules.lower_bound(extent.end);
    if (first == last)
        return;
    modules.erase(first, last);
    pages.clear();
    steps.clear();
    codeVersion = ++tables.changes;
}

void
Process::mapped(const Registers &call, const Registers &after, uint64_t pc)
{
    const auto outer = calls.upper_bound(after.rsp);
    uint32_t structure = 0;
    if (!(call.r10 & MAP_ANONYMOUS)) {
        const auto file =
            layout->openFiles.find(static_cast<uint32_t>(call.r8));
        structure = file == layout->openFiles.end()
                        ? madeAt(Structure::Mapping, pc, after)
                        : tables.numberOf({Structure::File, file->second});
    } else if (call.r10 & MAP_STACK) {
        structure = tables.numberOf({Structure::Stack, "other threads"});
    } else if (outer != calls.end() &&
               outer->first - after.rsp < allocatorStack) {
        structure = tables.numberOf({Structure::Allocator});
    } else {
        structure = madeAt(Structure::Mapping, pc, after);
    }
    const AddressRange extent = pagesFrom(after.rax, call.rsi);
    unmap(extent);
    add(layout->mappings, extent, structure);
}

void
Process::resumed(const Registers &after, uint64_t pc)
{
    const auto open = systemCalls.extract(after.rsp);
    if (!open || failed(after.rax))
        return;
    latestPage.reset();
    const Registers &call = open.mapped();
    if (call.rax == SYS_mmap) {
        mapped(call, after, pc);
    } else if (call.rax == SYS_munmap) {
        unmap(pagesFrom(call.rdi, call.rsi));
    } else if (call.rax == SYS_mremap) {
        AddressRange ignored;
        const uint32_t owner = layout->mappings.ownerOf(call.rdi, ignored);
        unmap(pagesFrom(call.rdi, call.rsi));
        add(layout->mappings, pagesFrom(after.rax, call.rdx), owner);
    } else if (call.rax == SYS_brk) {
        AddressRange &brk = change().brk;
        layout->mappings.erase(brk);
        brk = {brk.start ? std::min(brk.start, after.rax) : after.rax,
               after.rax};
        add(layout->mappings, brk, tables.numberOf({Structure::Allocator}));
    } else {
        change().openFiles[after.rax] =
            textAt(call.rax == SYS_open ? call.rdi : call.rsi);
    }
}

void
Process::retired(uint64_t pc, const Registers &before, const Registers &now)
{
    resumed(before, pc);
    returned(before, pc);
    const CodePage &page = pageOf(pc);
    if (page.systemCalls[pc % pageBytes])
        systemCall(now);
    if (const auto &file = tables.code.files[page.found.file]) {
        const HeapCall call =
            file->callAt(page.found.address + pc % pageBytes);
        if (call != HeapCall::None)
            entered(call, before);
    }
}

uint32_t
Process::globalAt(const Module &module, uint64_t address, AddressRange &same)
{
    const ElfFile &file = *tables.code.files[module.file];
    AddressRange linked{same.start - module.bias, same.end - module.bias};
    const auto found =
        findRange(file.variables, address - module.bias, linked);
    same = {linked.start + module.bias, linked.end + module.bias};
    const bool named = found != file.variables.end();
    const uint32_t number =
        tables.numberOf({Structure::Global,
                         named ? found->second.name : "",
                         {{module.file, named ? found->first : 0}}});
    tables.sizes[number].bytes =
        named ? found->second.end - found->first : file.end - file.start;
    return number;
}

bool
Process::maps(AddressRange range) const
{
    while (range.start < range.end) {
        AddressRange same;
        if (!layout->mappings.ownerOf(range.start, same)) {
            same = {};
            if (findRange(modules, range.start, same) == modules.end())
                return false;
        }
        range.start = pagesFrom(0, same.end).end;
    }
    return true;
}

uint32_t
Process::structureAt(uint64_t address, AddressRange &same)
{
    if (const uint32_t owner = layout->heap.ownerOf(address, same))
        return owner;
    if (const auto module = findRange(modules, address, same);
        module != modules.end())
        return globalAt(module->second, address, same);
    if (const uint32_t owner = layout->mappings.ownerOf(address, same))
        return owner;
    same = {std::max(same.start, address & -pageBytes),
            std::min(same.end, (address | (pageBytes - 1)) + 1)};
    if (address < mainStack.start || address >= mainStack.end)
        return Ranges::nobody;
    const uint32_t stack = tables.numberOf({Structure::Stack, "main thread"});
    uint64_t &depth = tables.sizes[stack].bytes;
    depth = std::max(depth, mainStack.end - (address & -pageBytes));
    return stack;
}

} // namespace pccsim
