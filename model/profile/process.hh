// Follows one of the guest's address spaces from outside: where its code came
// from, and which data structure each address is in. The engine shows it the
// calls to the allocator and to Linux, so the guest does nothing extra.

#ifndef PCCSIM_MODEL_PROFILE_PROCESS_HH
#define PCCSIM_MODEL_PROFILE_PROCESS_HH

#include <bitset>
#include <tuple>

#include "model/mmu/walk.hh"
#include "model/profile/code_index.hh"
#include "model/profile/ranges.hh"
#include "model/sim/engine.hh"

namespace pccsim
{

/** A file of the CodeIndex, and an address at which it was linked. */
using CodePlace = std::pair<uint32_t, uint64_t>;

struct Structure
{
    /** In the order of the names in scripts/pccsim/runs/sources.py. */
    enum Kind : uint8_t {
        Unknown,
        Heap,
        Mapping,
        File,
        Global,
        Stack,
        Allocator,
        Kernel
    };

    Kind kind = Unknown;
    std::string name{};
    /** The calls that made it, the innermost first. A global has its place. */
    std::vector<CodePlace> places{};

    bool
    operator<(const Structure &other) const
    {
        return std::tie(kind, places, name) <
               std::tie(other.kind, other.places, other.name);
    }
};

/** What all processes share. */
struct ProfileTables
{
    struct Sizes
    {
        /** The most that one process has held at once. */
        uint64_t bytes = 0;
        uint64_t firstAddress = 0;
    };

    explicit ProfileTables(Engine &engine) : engine(engine)
    {
        numberOf({});
    }

    uint32_t numberOf(const Structure &structure);

    Engine &engine;
    CodeIndex code;
    std::map<Structure, uint32_t> numbers;
    /** By number. */
    std::vector<Sizes> sizes;
    /** The calls to an allocator that have not returned, in all processes. */
    size_t openCalls = 0;
    /** Each change to any process takes the next number. */
    uint64_t changes = 0;
};

struct Registers
{
    uint64_t rax, rdi, rsi, rdx, r10, r8, rsp, rbp;
};

class Process
{
  public:
    /** It starts with what the parent has, if there is one. */
    Process(ProfileTables &tables, PhysAddr root, const Process *parent);
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;
    ~Process();

    /** The first instruction of one of the allocator's functions is next. */
    void entered(HeapCall call, const Registers &before);
    /** Some function has returned to `pc`, or else will from the stack. */
    void returned(const Registers &after, std::optional<uint64_t> pc);
    void systemCall(const Registers &before);
    /** The instruction at `pc` may follow a system call. */
    void resumed(const Registers &after, uint64_t pc);
    /** Calls those four as needed, for an engine that shows it everything. */
    void retired(uint64_t pc, const Registers &before, const Registers &now);

    CodePlace placeOf(uint64_t pc);
    /** Gives a structure's number, and narrows `same` as findRange() does. */
    uint32_t structureAt(uint64_t address, AddressRange &same);

    /** Whether all of a range is mapped, as far as can be seen. */
    bool maps(AddressRange range) const;

    /** These change with the answers of placeOf(), and of structureAt(). */
    uint64_t codeVersion, dataVersion;

  private:
    static constexpr uint64_t pageBytes = CodeIndex::pageBytes;

    /** A child shares this with its parent, until either changes it. */
    struct Layout
    {
        Ranges heap, mappings;
        std::map<uint64_t, std::string> openFiles;
        AddressRange brk{0, 0};
    };

    struct CodePage
    {
        CodeIndex::Found found;
        std::bitset<pageBytes> systemCalls;
    };

    struct Module
    {
        uint64_t end;
        uint32_t file;
        /** Added to an address at which it was linked. */
        uint64_t bias;
    };

    Layout &change();
    std::optional<PhysAddr> translate(uint64_t address) const;
    uint64_t wordAt(uint64_t address);
    std::string textAt(uint64_t address);
    const CodePage &pageOf(uint64_t pc);
    uint32_t madeAt(Structure::Kind kind, uint64_t pc, const Registers &now);
    void add(Ranges &ranges, AddressRange extent, uint32_t structure);
    void unmap(AddressRange extent);
    void mapped(const Registers &call, const Registers &after, uint64_t pc);
    uint32_t globalAt(const Module &module, uint64_t address,
                      AddressRange &same);

    ProfileTables &tables;
    const PhysAddr root;
    std::shared_ptr<Layout> layout;
    std::unordered_map<uint64_t, CodePage> pages;
    std::map<uint64_t, Module> modules;
    /** For each return address that has been seen. */
    std::unordered_map<uint64_t, std::pair<CodePlace, ElfFile::Rule>> steps;
    /** These two are by RSP, which tells threads apart. */
    std::map<uint64_t, std::pair<HeapCall, Registers>> calls;
    std::map<uint64_t, Registers> systemCalls;
    /** The page that wordAt() last read. The guest may since have moved it. */
    std::optional<std::pair<uint64_t, PhysAddr>> latestPage;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PROFILE_PROCESS_HH
