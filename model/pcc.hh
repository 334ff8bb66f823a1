// The Promotion Candidate Cache (Manocha et al., MICRO 2023, section 3.2): a
// small table that counts the page walks to each 2MB region, and another for
// 1GB regions.
//
// Not modelled: its access time, which the paper puts off the critical path,
// and contention when cores share one.

#ifndef PCCSIM_MODEL_PCC_HH
#define PCCSIM_MODEL_PCC_HH

#include <array>

#include "model/base/json_table.hh"
#include "model/base/replacement.hh"
#include "model/tracker.hh"

namespace pccsim
{

struct PccConfig
{
    Geometry huge = {128, 0};
    Geometry giant = {8, 0};
    unsigned counterBits = 8;
    std::string replacement = "lru";
    bool coldFilter = true;
    bool countFetches = false;

    // It is inline so that a user's tracker can link with pcc.cc alone.
    static PccConfig
    read(const JsonTable &pcc)
    {
        return {
            {pcc.get<unsigned>("entries"), pcc.get<unsigned>("ways")},
            {pcc.get<unsigned>("giant_entries"),
             pcc.get<unsigned>("giant_ways")},
            pcc.get<unsigned>("counter_bits"),
            pcc.get<std::string>("replacement"),
            pcc.get<bool>("cold_filter"),
            pcc.get<bool>("count_fetches"),
        };
    }
};

/** Walk counts for regions of one size. */
class RegionTable
{
  public:
    RegionTable(PageSize region, const Geometry &geometry,
                const PccConfig &config);

    void count(PhysAddr root, VirtAddr address, bool huge);
    void invalidate(PhysAddr root, VirtAddr address);

    bool
    full() const
    {
        return summary.entries == array.all().size();
    }

    /** Writes the entries best first, and empties the table. */
    pcc_table drain(pcc_entry *out);

    void save(State &state) const;
    /** If this table is smaller, its replacement policy says what stays. */
    void load(State &state);

  private:
    struct Region
    {
        PhysAddr root{};
        uint32_t count = 0;
        bool huge = false;
    };
    using Slot = SetArray<Region>::Slot;

    Slot *find(PhysAddr root, uint64_t number);
    void insert(uint64_t number, const Region &value);

    PageSize region;
    uint32_t saturation = 0;
    SetArray<Region> array;
    std::unique_ptr<Replacement<Region>> replacement;
    /** The slot in which each region was last found, to save a search. */
    std::array<uint16_t, 1024> hints{};
    pcc_table summary{};
    uint64_t clock = 0;
};

class Pcc : public Tracker
{
  public:
    /** @throws std::invalid_argument if the configuration cannot work. */
    explicit Pcc(const PccConfig &config);

    void observe(const WalkRecord &walk, uint64_t control) override;
    void invalidate(PhysAddr root, VirtAddr address) override;
    bool full() const override;
    void drain(pcc_dump &dump) override;
    Statistics statistics() const override;
    void save(State &state) const override;
    void load(State &state) override;

  private:
    RegionTable huge;
    RegionTable giant;
    bool coldFilter;
    bool countFetches;
    // Statistics of the 2MB PCC. Halvings are counted when they are dumped.
    uint64_t trained = 0;
    uint64_t filtered = 0;
    uint64_t halvings = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PCC_HH
