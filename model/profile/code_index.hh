// Says which of the host's files a page of the guest's code came from. It goes
// by the page's content, which stays the same wherever Linux moves or maps it.

#ifndef PCCSIM_MODEL_PROFILE_CODE_INDEX_HH
#define PCCSIM_MODEL_PROFILE_CODE_INDEX_HH

#include <array>
#include <cstring>
#include <fstream>
#include <memory>
#include <string_view>

#include "model/profile/elf_file.hh"

namespace pccsim
{

class CodeIndex
{
  public:
    static constexpr uint64_t pageBytes = 4096;
    using Page = std::array<uint8_t, pageBytes>;

    struct Found
    {
        /** Its place in `files`. 0 if the page is not known. */
        uint32_t file = 0;
        /** The address that the page was linked at. */
        uint64_t address = 0;
    };

    /** The guest has read these bytes of a file. */
    void
    noteRead(const std::string &path, uint64_t offset, const uint8_t *bytes,
             size_t size)
    {
        const auto [file, fresh] = isElf.try_emplace(path);
        if (fresh) {
            std::string magic(4, '\0');
            std::ifstream(path).read(magic.data(), 4);
            file->second = magic == "\177ELF";
        }
        if (!file->second || offset % pageBytes)
            return;
        for (size_t at = 0; at < size; at += pageBytes) {
            Page page{};
            std::memcpy(page.data(), bytes + at,
                        std::min(size - at, pageBytes));
            pages[hashOf(page.data())] = {&file->first, offset + at};
        }
    }

    Found
    find(const uint8_t *page)
    {
        const auto found = pages.find(hashOf(page));
        if (found == pages.end())
            return {};
        const auto [path, offset] = found->second;
        uint32_t &number = numbers[path];
        if (!number) {
            number = files.size();
            files.push_back(std::make_unique<ElfFile>(*path));
        }
        const auto address = files[number]->addressOfCode(offset);
        return address ? Found{number, *address} : Found{};
    }

    /** Those whose code has been found. The first is null. */
    std::vector<std::unique_ptr<ElfFile>> files{1};

  private:
    static size_t
    hashOf(const uint8_t *page)
    {
        return std::hash<std::string_view>{}(
            {reinterpret_cast<const char *>(page), pageBytes});
    }

    std::map<std::string, bool> isElf;
    std::unordered_map<size_t, std::pair<const std::string *, uint64_t>> pages;
    std::map<const std::string *, uint32_t> numbers;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PROFILE_CODE_INDEX_HH
