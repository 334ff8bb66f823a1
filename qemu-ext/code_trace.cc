#include "qemu-ext/code_trace.hh"

#include <unordered_map>
#include <unordered_set>

namespace pccsim
{

namespace
{

template <class Visit>
void
forEachLine(const CodeBlock &block, Visit visit)
{
    constexpr uint64_t line = 64;
    const uint64_t last = raw(block.start) + (block.last.pc - raw(block.pc));
    for (uint64_t at = raw(block.start) & -line; at <= last; at += line)
        visit(PhysAddr{at});
}

} // namespace

CodeBlock &
CodeTrace::keep(const CodeBlock &block)
{
    auto key = std::tuple(block.start, block.pc, block.last.next,
                          block.last.kind, block.pauses, block.instructions);
    return kept.try_emplace(std::move(key), block).first->second;
}

void
CodeTrace::settle(CodeBlock &block)
{
    const uint64_t runs = std::exchange(block.runs, 0);
    if (!runs || !block.owner.isMeasured())
        return;
    uint64_t offset = 0;
    for (const uint16_t instructions : block.instructions) {
        if (instructions) {
            profile.add(block.owner, block.start + offset,
                        VirtAddr{raw(block.pc) + offset}, runs * instructions,
                        0);
        }
        offset += 1 << CodeProfile::pieceShift;
    }
}

void
CodeTrace::settleAll()
{
    for (auto &[key, block] : kept)
        settle(block);
}

void
CodeTrace::archive(Archive &archive)
{
    // The recent blocks are saved as their places in `all`, counted from 1.
    std::vector<CodeBlock> all;
    std::unordered_map<const CodeBlock *, size_t> places;
    for (const auto &[key, block] : kept) {
        all.push_back(block);
        places[&block] = all.size();
    }
    archive(count, all);
    std::vector<const CodeBlock *> blocks{nullptr};
    for (const CodeBlock &block : all)
        blocks.push_back(&keep(block));
    for (Recent &own : recent) {
        archive(own.count);
        for (const CodeBlock *&block : own.blocks) {
            size_t place = places[block];
            archive(place);
            block = blocks.at(place);
        }
    }
}

void
CodeTrace::touch(unsigned core, CodeBlock &block)
{
    forEachLine(block, [&](PhysAddr line) { lines.touch(line, core, false); });
    block.touched = count;
}

void
CodeTrace::ranString(unsigned core, CodeProfile::Owner owner,
                     unsigned accesses)
{
    const CodeBlock *block = current(core);
    if (block && owner.isMeasured()) {
        profile.add(owner, block->start + (block->last.pc - raw(block->pc)),
                    VirtAddr{block->last.pc}, accesses, 0);
    }
}

std::vector<PhysAddr>
CodeTrace::latestLines(unsigned core) const
{
    std::vector<PhysAddr> found;
    std::unordered_set<PhysAddr> seen;
    const auto &[blocks, end] = recent[core];
    for (uint64_t back = 1;
         back <= std::min(end, remembered) && found.size() < mostLines;
         back++) {
        forEachLine(*blocks[(end - back) % remembered], [&](PhysAddr line) {
            if (seen.insert(line).second)
                found.push_back(line);
        });
    }
    return {found.rbegin(), found.rend()};
}

BranchHistory
CodeTrace::branches(unsigned core) const
{
    using Step = std::pair<const CodeBlock *, const CodeBlock *>;
    const auto hash = [](const Step &step) {
        return reinterpret_cast<size_t>(step.first) * 31 +
               reinterpret_cast<size_t>(step.second);
    };
    std::unordered_map<Step, uint32_t, decltype(hash)> places(1 << 14, hash);

    BranchHistory history;
    const auto &[blocks, end] = recent[core];
    for (uint64_t i = end - std::min(end, remembered); i + 1 < end; i++) {
        const CodeBlock &from = *blocks[i % remembered];
        const CodeBlock &to = *blocks[(i + 1) % remembered];
        // After an interrupt or a fault, where the branch went is not known.
        if (from.last.kind == Branch::None || from.user != to.user)
            continue;
        const auto [place, is_new] =
            places.try_emplace({&from, &to}, history.distinct.size());
        if (is_new)
            history.distinct.emplace_back(from.last).target = raw(to.pc);
        history.order.push_back(place->second);
    }
    return history;
}

} // namespace pccsim
