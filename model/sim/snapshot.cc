#include "model/sim/snapshot.hh"

#include <cstring>
#include <utility>

#include "model/pcc_abi.h"

namespace pccsim
{

namespace
{

namespace fs = std::filesystem;

constexpr uint64_t pageBytes = bytesOf(PageSize::Base);
constexpr uint64_t signature = PCC_SIGNATURE + 1;
constexpr const char *poolName = "pages";
constexpr std::array<uint8_t, pageBytes> zeros{};

uint64_t
hashOf(const void *data, size_t size)
{
    return std::hash<std::string_view>{}(
        {static_cast<const char *>(data), size});
}

uint64_t
mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 29;
}

/** Keeps four separate sums, so that the host overlaps the multiplications. */
uint64_t
independentHash(const uint8_t *bytes)
{
    std::array<uint64_t, 4> lanes{};
    for (size_t at = 0; at < pageBytes; at += sizeof(lanes)) {
        std::array<uint64_t, 4> words{};
        std::memcpy(words.data(), bytes + at, sizeof(words));
        for (size_t i = 0; i < lanes.size(); i++)
            lanes[i] = mix(lanes[i], words[i]);
    }
    return hashOf(lanes.data(), sizeof(lanes));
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

} // namespace

SnapshotWriter::SnapshotWriter(const fs::path &folder)
    : folder(folder), pool(folder / poolName, std::ios::binary)
{}

void
SnapshotWriter::addPage(PhysAddr address, const uint8_t *bytes)
{
    if (!std::memcmp(bytes, zeros.data(), pageBytes))
        return;
    const Content content = {hashOf(bytes, pageBytes), independentHash(bytes)};
    const auto [place, fresh] = places.try_emplace(content, places.size());
    if (fresh)
        pool.write(reinterpret_cast<const char *>(bytes), pageBytes);
    pages.put(raw(address) / pageBytes << 32 | place->second);
    checksum = mix(checksum, content.second);
}

void
SnapshotWriter::finish(const std::string &name, const Snapshot &snapshot)
{
    State state;
    std::vector<uint64_t> &words = state.words;
    state.put(signature, snapshot.tsc, snapshot.lines.size());
    for (const WarmLine &line : snapshot.lines)
        state.put(raw(line.address) << 9 | line.core << 1 | line.dirty);
    for (const State *part : {&snapshot.model, &std::as_const(pages)}) {
        state.put(part->words.size());
        words.insert(words.end(), part->words.begin(), part->words.end());
    }
    state.put(checksum);
    state.put(hashOf(words.data(), words.size() * sizeof(uint64_t)));
    pages = {};
    checksum = 0;

    std::ofstream out(folder / name, std::ios::binary);
    out.write(reinterpret_cast<const char *>(words.data()),
              static_cast<std::streamsize>(words.size() * sizeof(uint64_t)));
    if (!out.flush() || !pool.flush()) {
        throw std::runtime_error("cannot write a snapshot: " +
                                 std::string(std::strerror(errno)));
    }
}

Snapshot
readSnapshot(const fs::path &file, const PageVisitor &visit)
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

    std::ifstream pool(file.parent_path() / poolName, std::ios::binary);
    std::array<uint8_t, pageBytes> bytes{};
    uint64_t checksum = 0;
    uint64_t next_place = 0;
    for (uint64_t left = state.next(); left; left--) {
        const uint64_t word = state.next();
        const uint64_t place = word & UINT32_MAX;
        if (std::exchange(next_place, place + 1) != place)
            pool.seekg(static_cast<std::streamoff>(place * pageBytes));
        if (!pool.read(reinterpret_cast<char *>(bytes.data()), pageBytes))
            refuse(file, "its file of pages is missing or cut short");
        checksum = mix(checksum, independentHash(bytes.data()));
        visit(PhysAddr{(word >> 32) * pageBytes}, bytes.data());
    }
    if (checksum != state.next())
        refuse(file, "one of its pages has changed");
    return snapshot;
}

} // namespace pccsim
