#include "model/sim/snapshot.hh"

#include <algorithm>
#include <cstring>

#include "model/pcc_abi.h"

namespace pccsim
{

namespace
{

namespace fs = std::filesystem;

constexpr uint64_t pageBytes = PagePool::pageBytes;
constexpr size_t pageWords = pageBytes / sizeof(uint64_t);
constexpr uint64_t signature = PCC_SIGNATURE + 5;
constexpr std::array<uint8_t, pageBytes> zeros{};
// Checking every page of a large guest would take longer than a window does.
constexpr uint64_t checkedPages = 2048;
// Linux allows a process 65,530 mappings, and each extent may add two.
constexpr size_t mostMappings = 25000;
constexpr uint64_t shortestMapping = 4;

/** Pages that are consecutive both in the guest and in the pool. */
struct Extent
{
    uint64_t first = 0;
    uint64_t count = 0;
    PagePool::Place place = 0;
};

uint64_t
hashOf(const void *data, size_t size)
{
    return std::hash<std::string_view>{}(
        {static_cast<const char *>(data), size});
}

[[noreturn]] void
refuse(const fs::path &file, const std::string &cause)
{
    throw std::invalid_argument("the snapshot " + file.string() +
                                " is damaged: " + cause);
}

State
readWords(const fs::path &file)
{
    std::error_code error;
    const uintmax_t size = fs::file_size(file, error);
    if (error)
        refuse(file, error.message());
    State state;
    state.words.resize(size / sizeof(uint64_t));
    const size_t bytes = state.words.size() * sizeof(uint64_t);
    std::ifstream(file, std::ios::binary)
        .read(reinterpret_cast<char *>(state.words.data()),
              static_cast<std::streamsize>(bytes));
    if (state.words.size() < 2 || state.next() != signature)
        refuse(file, "it does not start as a snapshot does");
    if (state.words.back() != hashOf(state.words.data(), size - size % 8 - 8))
        refuse(file, "its checksum is wrong");
    return state;
}

void
load(const fs::path &file, PoolReader &pool, PagePool::Place place, void *host,
     uint64_t bytes, bool map)
{
    if (!pool.load(place, static_cast<uint8_t *>(host), bytes, map))
        refuse(file, "its file of pages is missing or cut short");
}

State
readPooled(const fs::path &file, State &state, PoolReader &pool)
{
    const size_t size = state.next();
    std::vector<uint64_t> words(size + pageWords);
    for (size_t at = 0; at < size; at += pageWords)
        load(file, pool, state.next(), &words[at], pageBytes, false);
    words.resize(size);
    if (hashOf(words.data(), size * sizeof(uint64_t)) != state.next())
        refuse(file, "one of its pages has changed");
    return {std::move(words)};
}

void
readMemory(const fs::path &file, State &state, PoolReader &pool,
           const MemoryFinder &find)
{
    std::vector<Extent> extents(state.next());
    for (Extent &extent : extents)
        state.get(extent.first, extent.count, extent.place);
    std::sort(extents.begin(), extents.end(),
              [](Extent a, Extent b) { return a.count > b.count; });

    size_t seen = 0;
    for (auto [first, count, place] : extents) {
        const bool map = seen++ < mostMappings && count >= shortestMapping;
        while (count) {
            const auto [host, room] = find(PhysAddr{first * pageBytes});
            const uint64_t part = std::min(count, room / pageBytes);
            load(file, pool, place, host, part * pageBytes, map);
            first += part;
            place += part;
            count -= part;
        }
    }
    for (uint64_t left = state.next(); left; left--) {
        const uint8_t *host = find(PhysAddr{state.next() * pageBytes}).first;
        if (PagePool::contentOf(host).second != state.next())
            refuse(file, "one of its pages has changed");
    }
}

} // namespace

SnapshotWriter::SnapshotWriter(const fs::path &folder)
    : folder(folder), pool(folder)
{}

void
SnapshotWriter::setPage(PhysAddr address, const uint8_t *bytes)
{
    const uint64_t number = raw(address) / pageBytes;
    if (number >= pages.size())
        pages.resize(number + 1);
    Page &page = pages[number];
    page.place = allZeros;
    if (std::memcmp(bytes, zeros.data(), pageBytes) != 0) {
        const PagePool::Content content = PagePool::contentOf(bytes);
        page.place = pool.add(content, bytes, page.like);
        page.hash = content.second;
    }
}

void
SnapshotWriter::putPooled(State &state, const State &pooled)
{
    const std::vector<uint64_t> &words = pooled.words;
    state.put(words.size());
    for (size_t at = 0; at < words.size(); at += pageWords) {
        std::array<uint8_t, pageBytes> page{};
        std::memcpy(page.data(), &words[at],
                    std::min(pageWords, words.size() - at) * sizeof(uint64_t));
        PagePool::Place like = PagePool::nowhere;
        state.put(
            pool.add(PagePool::contentOf(page.data()), page.data(), like));
    }
    state.put(hashOf(words.data(), words.size() * sizeof(uint64_t)));
}

void
SnapshotWriter::putMemory(State &state) const
{
    std::vector<Extent> extents;
    State checks;
    uint64_t stored = 0;
    const uint64_t stride = pages.size() / checkedPages + 1;
    for (uint64_t number = 0; number < pages.size(); number++) {
        const Page &page = pages[number];
        if (page.place == allZeros)
            continue;
        if (extents.empty() ||
            extents.back().first + extents.back().count != number ||
            extents.back().place + extents.back().count != page.place)
            extents.push_back({number, 0, page.place});
        extents.back().count++;
        if (stored++ % stride == 0)
            checks.put(number, page.hash);
    }
    state.put(extents.size());
    for (const Extent &extent : extents)
        state.put(extent.first, extent.count, extent.place);
    state.put(checks.words.size() / 2);
    state.words.insert(state.words.end(), checks.words.begin(),
                       checks.words.end());
}

void
SnapshotWriter::finish(const std::string &name, Snapshot snapshot)
{
    State state;
    std::vector<uint64_t> &words = state.words;
    state.put(signature, snapshot.tsc, snapshot.lines.size());
    for (const WarmLine &line : snapshot.lines)
        state.put(raw(line.address) << 9 | line.core << 1 | line.dirty);
    const std::vector<uint64_t> &model = snapshot.model.words;
    state.put(model.size());
    words.insert(words.end(), model.begin(), model.end());
    state.put(snapshot.cores.size());
    for (const WarmState &core : snapshot.cores) {
        putPooled(state, core.arrays);
        state.put(core.plugin.size());
        for (const PluginHistory::Part &part : core.plugin) {
            putPooled(state, part.saved);
            putPooled(state, part.calls);
        }
    }
    Archive{state, Archive::Save}(snapshot.branches, snapshot.codeLines);
    putMemory(state);
    state.put(hashOf(words.data(), words.size() * sizeof(uint64_t)));

    std::ofstream out(folder / name, std::ios::binary);
    out.write(reinterpret_cast<const char *>(words.data()),
              static_cast<std::streamsize>(words.size() * sizeof(uint64_t)));
    if (!out.flush() || !pool.flush()) {
        throw std::runtime_error("cannot write a snapshot: " +
                                 std::string(std::strerror(errno)));
    }
}

Snapshot
readSnapshot(const fs::path &file, const MemoryFinder &find)
{
    State state = readWords(file);
    Snapshot snapshot;
    snapshot.tsc = state.next();
    for (uint64_t left = state.next(); left; left--) {
        const uint64_t word = state.next();
        snapshot.lines.push_back({PhysAddr{word >> 9},
                                  static_cast<uint8_t>(word >> 1),
                                  (word & 1) != 0});
    }
    for (uint64_t left = state.next(); left; left--)
        snapshot.model.put(state.next());
    PoolReader pool(file.parent_path());
    snapshot.cores.resize(state.next());
    for (WarmState &core : snapshot.cores) {
        core.arrays = readPooled(file, state, pool);
        core.plugin.resize(state.next());
        for (PluginHistory::Part &part : core.plugin) {
            part.saved = readPooled(file, state, pool);
            part.calls = readPooled(file, state, pool);
        }
    }
    Archive{state, Archive::Load}(snapshot.branches, snapshot.codeLines);
    readMemory(file, state, pool, find);
    return snapshot;
}

} // namespace pccsim
