#include "model/sim/page_pool.hh"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "model/sim/page_patch.hh"

namespace pccsim
{

namespace
{

uint64_t
hashOf(const void *data, size_t size)
{
    return std::hash<std::string_view>{}(
        {static_cast<const char *>(data), size});
}

/** A row of the file `hashes`. */
struct Row
{
    PagePool::Content content;
    PagePool::Place place = 0;
};

template <class Bytes>
void
append(std::ofstream &out, const Bytes *data, size_t size)
{
    out.write(reinterpret_cast<const char *>(data),
              static_cast<std::streamsize>(size));
}

[[noreturn]] void
cannotRead(const std::filesystem::path &folder)
{
    throw std::runtime_error("cannot read the pages in " + folder.string() +
                             ": " + std::strerror(errno));
}

} // namespace

PagePool::PagePool(const std::filesystem::path &folder)
{
    const auto file = [&](const char *name) {
        return folder / (name + ("." + std::to_string(own >> 32)));
    };
    for (; std::filesystem::exists(file("hashes")); own += Place{1} << 32) {
        std::ifstream in(file("hashes"), std::ios::binary);
        for (Row row; in.read(reinterpret_cast<char *>(&row), sizeof(row));)
            places.try_emplace(row.content, row.place | own);
    }
    pages.open(file("pages"), std::ios::binary);
    patches.open(file("patches"), std::ios::binary);
    hashes.open(file("hashes"), std::ios::binary);
    earlierPages.rdbuf()->pubsetbuf(nullptr, 0);
    earlierPages.open(file("pages"), std::ios::binary);
}

PagePool::Content
PagePool::contentOf(const uint8_t *bytes)
{
    // The sums are separate so that the host overlaps the multiplications.
    std::array<uint64_t, 4> sums{};
    for (size_t at = 0; at < pageBytes; at += sizeof(sums)) {
        std::array<uint64_t, 4> words{};
        std::memcpy(words.data(), bytes + at, sizeof(words));
        for (size_t i = 0; i < sums.size(); i++) {
            sums[i] = (sums[i] ^ words[i]) * 0x9e3779b97f4a7c15;
            sums[i] ^= sums[i] >> 29;
        }
    }
    return {hashOf(bytes, pageBytes), hashOf(sums.data(), sizeof(sums))};
}

PagePool::Place
PagePool::store(const uint8_t *bytes, Place like)
{
    if (like < flushedPages && nextWord <= UINT32_MAX) {
        std::array<uint8_t, pageBytes> earlier{};
        earlierPages.seekg(static_cast<std::streamoff>(like * pageBytes));
        earlierPages.read(reinterpret_cast<char *>(earlier.data()), pageBytes);
        PagePatch patch{like};
        if (earlierPages && patch.compare(earlier.data(), bytes)) {
            append(patches, &patch, patch.bytes());
            const Place place = patched | nextWord;
            nextWord += patch.bytes() / PagePatch::wordBytes;
            return place;
        }
    }
    append(pages, bytes, pageBytes);
    return nextPage++;
}

PagePool::Place
PagePool::add(const Content &content, const uint8_t *bytes, Place &like)
{
    const auto [found, fresh] = places.try_emplace(content);
    Place &place = found->second;
    if (fresh) {
        const Row row{content, store(bytes, like)};
        append(hashes, &row, sizeof(row));
        place = row.place | own;
    }
    // A patch starts from a whole page of its own run, since other runs' files
    // have other numbers in each folder that links to them.
    if (place - own < nextPage)
        like = place - own;
    return place;
}

bool
PagePool::flush()
{
    flushedPages = nextPage;
    return pages.flush() && patches.flush() && hashes.flush();
}

PoolReader::PoolReader(std::filesystem::path folder)
    : folder(std::move(folder))
{}

PoolReader::~PoolReader()
{
    for (const auto &[number, file] : files) {
        munmap(file.bytes, file.size);
        close(file.descriptor);
    }
}

const PoolReader::File &
PoolReader::fileOf(PagePool::Place place)
{
    const auto [found, fresh] = files.try_emplace(place >> 32);
    File &file = found->second;
    if (!fresh)
        return file;
    std::string name = place & PagePool::patched ? "patches" : "pages";
    name += "." + std::to_string((place & ~PagePool::patched) >> 32);
    file.descriptor = open((folder / name).c_str(), O_RDONLY);
    struct stat status = {};
    if (fstat(file.descriptor, &status) || !status.st_size)
        return file;
    void *bytes = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED,
                       file.descriptor, 0);
    if (bytes == MAP_FAILED)
        cannotRead(folder);
    file.bytes = static_cast<uint8_t *>(bytes);
    file.size = status.st_size;
    return file;
}

bool
PoolReader::load(PagePool::Place place, uint8_t *host, uint64_t bytes,
                 bool map)
{
    const File &file = fileOf(place);
    const uint64_t number = place & UINT32_MAX;
    if (place & PagePool::patched) {
        const uint64_t at = std::min(number * PagePatch::wordBytes, file.size);
        const uint64_t room = std::min(sizeof(PagePatch), file.size - at);
        PagePatch patch;
        std::copy_n(file.bytes + at, room,
                    reinterpret_cast<uint8_t *>(&patch));
        const PagePool::Place first = (place ^ PagePool::patched) - number;
        if (patch.bytes() > room || patch.base > UINT32_MAX ||
            !load(first + patch.base, host, bytes, false))
            return false;
        patch.apply(host);
        return true;
    }
    const uint64_t at = number * PagePool::pageBytes;
    if (at + bytes > file.size)
        return false;
    if (!map) {
        std::memcpy(host, file.bytes + at, bytes);
    } else if (mmap(host, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file.descriptor,
                    static_cast<off_t>(at)) == MAP_FAILED) {
        cannotRead(folder);
    }
    return true;
}

} // namespace pccsim
