#include "model/sim/page_pool.hh"

#include <array>
#include <cstring>
#include <string_view>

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

} // namespace

PagePool::PagePool(const std::filesystem::path &folder)
    : pages(folder / "pages", std::ios::binary),
      hashes(folder / "hashes", std::ios::binary)
{
    for (Place file = 1;; file++) {
        std::ifstream in(folder / ("hashes." + std::to_string(file)),
                         std::ios::binary);
        if (!in)
            return;
        Content content;
        for (Place place = file << 32;
             in.read(reinterpret_cast<char *>(&content), sizeof(content));)
            places.try_emplace(content, place++);
    }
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

std::string
PagePool::fileOf(Place place)
{
    return place >> 32 ? "pages." + std::to_string(place >> 32) : "pages";
}

PagePool::Place
PagePool::add(const Content &content, const uint8_t *bytes)
{
    const auto [found, fresh] = places.try_emplace(content, next);
    if (fresh) {
        pages.write(reinterpret_cast<const char *>(bytes), pageBytes);
        hashes.write(reinterpret_cast<const char *>(&content),
                     sizeof(content));
        next++;
    }
    return found->second;
}

bool
PagePool::flush()
{
    return pages.flush() && hashes.flush();
}

} // namespace pccsim
