#include "model/profile/source_profile.hh"

#include <iomanip>
#include <sstream>

namespace pccsim
{

namespace
{

constexpr unsigned workloadShift = 48;
constexpr uint64_t regionBytes = bytesOf(PageSize::Huge);
constexpr size_t regionPages = 512;

/** A name need not be UTF-8, so each of its bytes is written as a letter. */
void
writeText(std::ostream &out, const std::string &text)
{
    out << '"' << std::hex << std::setfill('0');
    for (const char letter : text)
        out << "\\u" << std::setw(4) << +static_cast<unsigned char>(letter);
    out << '"' << std::dec;
}

/** Writes a JSON array, with `write` for each item. */
template <class Items, class Write>
void
writeList(std::ostream &out, const Items &items, Write write)
{
    const char *comma = "";
    out << '[';
    for (const auto &item : items) {
        out << std::exchange(comma, ",");
        write(item);
    }
    out << ']';
}

} // namespace

Process &
SourceProfile::processOf(PhysAddr root)
{
    if (!latest || root != latestRoot) {
        const PhysAddr master = roi.workloads.masterOf(root);
        latestRoot = root;
        latestWorkload = roi.workloads.numberOf(master);
        latest = &processes.try_emplace(master, tables, master, nullptr)
                      .first->second;
    }
    return *latest;
}

void
SourceProfile::forked(PhysAddr root, PhysAddr parent)
{
    executed(root);
    const Process &from = processOf(parent);
    processes.try_emplace(root, tables, root, &from);
}

void
SourceProfile::executed(PhysAddr root)
{
    latest = nullptr;
    processes.erase(root);
}

SourceProfile::Site &
SourceProfile::siteOf(const Walk &walk, uint16_t alias)
{
    const Access &access = walk.access;
    Process &process = processOf(walk.paging.root);
    const uint64_t address = raw(access.address);
    const uint64_t key = access.pc ^ (uint64_t{alias} * 2 + access.user) << 47;
    Site &site = sites[key * 0x9e3779b97f4a7c15 >> 54];
    if (site.pc != key || site.codeVersion != process.codeVersion) {
        site = {key, process.codeVersion, 0, {}, {kernelFile, access.pc}};
        if (isUser(VirtAddr{access.pc}))
            site.place = process.placeOf(exactPc(access.pc));
    }
    if (site.counts && site.dataVersion == process.dataVersion &&
        address - site.same.start < site.same.end - site.same.start)
        return site;
    site.dataVersion = process.dataVersion;
    site.same = {};
    const uint32_t before = site.structure;
    if (isUser(access.address)) {
        site.structure = process.structureAt(address, site.same);
    } else {
        site.structure = tables.numberOf({Structure::Kernel});
        site.same.start = uint64_t{1} << 63;
    }
    if (!site.counts || site.structure != before)
        site.counts = &counts[{site.place, site.structure}];
    return site;
}

void
SourceProfile::countInRegion(const Walk &walk, uint32_t structure)
{
    const uint64_t address = raw(walk.access.address) & -regionBytes;
    const uint64_t key = latestWorkload << workloadShift | address;
    auto &[known, region] =
        recentRegions[address / regionBytes % recentRegions.size()];
    if (std::exchange(known, key) != key)
        region = &regions[key];
    const uint64_t version = latest->dataVersion;
    if (!region->whole && std::exchange(region->checked, version) != version) {
        region->whole = latest->maps({address, address + regionBytes});
        if (region->whole || !region->walks) {
            region->start = roi.measured().value()[Counters::Accesses];
            region->earlyWalks = region->walks;
        }
    }
    auto &all = region->structures;
    auto own = std::find_if(all.begin(), all.end(), [&](const auto &each) {
        return each.first == structure;
    });
    if (own == all.end())
        own = all.insert(own, {structure, 0});
    own->second++;
    if (own != all.begin() && own->second > own[-1].second)
        std::iter_swap(own, own - 1);

    const uint64_t walks = ++region->walks;
    if (walk.mapping().size != PageSize::Base) {
        region->pages = regionPages;
    } else if (region->pages < regionPages &&
               (walks % regionPages == 0 || !(walks & (walks - 1)))) {
        std::array<uint64_t, regionPages> table{};
        tables.engine.readMemory(walk.tables[0], table.data(), sizeof(table));
        const auto present = [](uint64_t entry) {
            return entry & pte::present;
        };
        region->pages = std::max<uint64_t>(
            region->pages, std::count_if(table.begin(), table.end(), present));
    }
}

void
SourceProfile::walked(const Walk &walk, uint64_t cycles, uint16_t alias)
{
    const Site &site = siteOf(walk, alias);
    if (!walk.access.user) {
        site.counts->kernelWalks++;
        return;
    }
    site.counts->walks++;
    site.counts->cycles += cycles;
    if (latestWorkload && isUser(walk.access.address))
        countInRegion(walk, site.structure);
}

void
SourceProfile::notePromotable(PhysAddr root, AddressRange extent)
{
    const uint64_t workload = roi.workloads.numberOf(root) << workloadShift;
    for (auto at = regions.lower_bound(workload | extent.start);
         at != regions.end() && at->first < (workload | extent.end); ++at)
        at->second.promotable = true;
}

std::string
SourceProfile::json() const
{
    std::ostringstream out;
    const auto &files = tables.code.files;
    const auto writePlace = [&](const CodePlace &place) {
        const auto [file, address] = place;
        const bool known = file && file != kernelFile;
        out << '[' << static_cast<int32_t>(file) << ',' << address << ',';
        writeText(out, known ? files[file]->functionAt(address) : "");
        out << ']';
    };
    out << "{\"files\":";
    writeList(out, files, [&](const auto &file) {
        writeText(out, file ? file->path : "");
    });

    std::set<uint32_t> walked;
    out << ",\"counts\":";
    writeList(out, counts, [&](const auto &item) {
        const auto &[key, own] = item;
        walked.insert(key.second);
        out << '[';
        writePlace(key.first);
        out << ',' << key.second << ',' << own.walks << ',' << own.kernelWalks
            << ',' << own.cycles << ']';
    });

    std::vector<std::pair<const Structure *, uint32_t>> structures;
    for (const auto &[structure, number] : tables.numbers) {
        if (walked.count(number))
            structures.emplace_back(&structure, number);
    }
    out << ",\"structures\":";
    writeList(out, structures, [&](const auto &item) {
        const auto &[structure, number] = item;
        out << '[' << number << ',' << +structure->kind << ',';
        writeText(out, structure->name);
        out << ',' << tables.sizes[number].bytes << ','
            << tables.sizes[number].firstAddress << ',';
        writeList(out, structure->places, writePlace);
        out << ']';
    });

    out << ",\"regions\":";
    writeList(out, regions, [&](const auto &item) {
        const auto &[key, region] = item;
        out << '[' << (key >> workloadShift) - 1 << ','
            << key % (uint64_t{1} << workloadShift) << ',' << region.start
            << ',' << region.earlyWalks << ',' << region.pages << ','
            << region.promotable << ',';
        writeList(out, region.structures, [&](const auto &each) {
            out << '[' << each.first << ',' << each.second << ']';
        });
        out << ']';
    });
    out << "}\n";
    return out.str();
}

} // namespace pccsim
