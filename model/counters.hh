// One core's counts of the events that counters.def declares.

#ifndef PCCSIM_MODEL_COUNTERS_HH
#define PCCSIM_MODEL_COUNTERS_HH

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

#include "model/base/address.hh"
#include "model/base/archive.hh"

namespace pccsim
{

/** What a core's time is charged to. The accounts do not overlap. */
enum class Account : uint8_t { User, Kernel, Policy, Scan, Idle };

struct Counters
{
    enum Id : uint8_t {
#define COUNTER(id, name, unit, needs, meaning) id,
#include "model/counters.def"
#undef COUNTER
        Count
    };

    struct Info
    {
        const char *name;
        const char *unit;
        const char *meaning;
    };

    static constexpr std::array<Info, Count> info = {{
#define COUNTER(id, name, unit, needs, meaning) {name, unit, meaning},
#include "model/counters.def"
#undef COUNTER
    }};

    /** The counters of the kinds of work, each of which is sampled apart. */
    static constexpr std::array<Id, 8> work = {
        Instructions,         KernelInstructions, PolicyInstructions,
        ScanInstructions,     StringAccesses,     KernelStringAccesses,
        PolicyStringAccesses, ScanStringAccesses};

    /** @throws std::invalid_argument if `work` has no such counter. */
    static Id
    workNamed(const std::string &name)
    {
        for (const Id id : work) {
            if (name == info[id].name)
                return id;
        }
        throw std::invalid_argument(name + " is not a kind of work");
    }

    /** One account's counter, in a group whose first is the user's. */
    static Id
    idOf(Id group, Account account)
    {
        return static_cast<Id>(group + static_cast<size_t>(account));
    }

    std::array<uint64_t, Count> values{};

    uint64_t &
    operator[](Id id)
    {
        return values[id];
    }

    uint64_t
    operator[](Id id) const
    {
        return values[id];
    }

    uint64_t &
    of(Id group, Account account)
    {
        return values[idOf(group, account)];
    }

    Counters &
    operator+=(const Counters &other)
    {
        for (size_t i = 0; i < Count; i++)
            values[i] += other.values[i];
        return *this;
    }

    Counters
    operator-(const Counters &other) const
    {
        Counters result = *this;
        for (size_t i = 0; i < Count; i++)
            result.values[i] -= other.values[i];
        return result;
    }

    void
    archive(Archive &archive)
    {
        size_t count = Count;
        archive(count);
        if (count != Count)
            throw std::invalid_argument(
                "another version of pccsim saved these counters");
        for (uint64_t &value : values)
            archive(value);
    }
};

/** The counters of each address space, by the root of its page table. */
using CountersByRoot = std::map<PhysAddr, Counters>;

} // namespace pccsim

#endif // PCCSIM_MODEL_COUNTERS_HH
