// What the source profile needs to know of one of the host's executables or
// libraries. It asks binutils' readelf, which also finds separate debug files.

#ifndef PCCSIM_MODEL_PROFILE_ELF_FILE_HH
#define PCCSIM_MODEL_PROFILE_ELF_FILE_HH

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace pccsim
{

/** The functions of a heap allocator, by their arguments. */
enum class HeapCall : uint8_t {
    None,
    Malloc,
    Calloc,
    Realloc,
    Aligned,
    PosixAligned,
    Free
};

/** Every address is the one that the file was linked at. */
class ElfFile
{
  public:
    struct Symbol
    {
        uint64_t end = 0;
        std::string name;
    };

    /** By where each starts. */
    using Symbols = std::map<uint64_t, Symbol>;

    /** How to find the caller's frame, which starts at a register + offset. */
    struct Rule
    {
        enum Base : uint8_t { Unknown, Rsp, Rbp };

        Base base = Unknown;
        int32_t offset = 0;
        /** Where in that frame the caller's RBP is. 0 if it is unchanged. */
        int32_t rbpAt = 0;
    };

    /** @throws std::runtime_error if readelf cannot be started. */
    explicit ElfFile(std::string path);

    /** Nothing unless the page at this offset is code. */
    std::optional<uint64_t> addressOfCode(uint64_t offset) const;
    HeapCall callAt(uint64_t address) const;
    /** Empty if no symbol covers the address. */
    std::string functionAt(uint64_t address) const;
    Rule ruleAt(uint64_t address);

    const std::string path;
    /** All that is loaded lies between these. */
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    Symbols variables;

  private:
    struct Segment
    {
        uint64_t offset, address, bytes;
    };

    using Words = std::vector<std::string>;

    void addSegment(const Words &words);
    void addSymbol(const Words &words);
    void readRules();

    std::vector<Segment> code;
    Symbols functions;
    std::unordered_map<uint64_t, HeapCall> calls;
    /** Each holds up to the next. They are read when first needed. */
    std::map<uint64_t, Rule> rules;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PROFILE_ELF_FILE_HH
