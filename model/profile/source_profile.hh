// Counts the walks of the region of interest by the instruction that made
// each, and by the data structure that it was for.
// scripts/pccsim/runs/sources.py reads the file that it writes, and finds the
// source lines.

#ifndef PCCSIM_MODEL_PROFILE_SOURCE_PROFILE_HH
#define PCCSIM_MODEL_PROFILE_SOURCE_PROFILE_HH

#include "model/profile/process.hh"
#include "model/sim/measurement.hh"

namespace pccsim
{

class SourceProfile
{
  public:
    SourceProfile(Engine &engine, Measurement &roi) : tables(engine), roi(roi)
    {}

    Process &processOf(PhysAddr root);
    void forked(PhysAddr root, PhysAddr parent);
    void executed(PhysAddr root);

    /**
     * Counts a walk for a load or a store.
     * @param alias Tells apart instructions to which the engine gives one pc.
     */
    void walked(const Walk &walk, uint64_t cycles, uint16_t alias);

    /** The guest says that huge pages could cover this range. */
    void notePromotable(PhysAddr root, AddressRange extent);

    std::string json() const;

    /** Gives the true pc of the access that is being translated. */
    std::function<uint64_t(uint64_t)> exactPc = [](uint64_t pc) { return pc; };
    ProfileTables tables;

  private:
    /** The file of a CodePlace in the guest's kernel. */
    static constexpr uint32_t kernelFile = UINT32_MAX;

    struct Counts
    {
        uint64_t walks = 0;
        uint64_t kernelWalks = 0;
        uint64_t cycles = 0;
    };

    /** A workload's 2MB region. */
    struct Region
    {
        /** The user accesses and its own walks before it was all mapped. */
        uint64_t start = 0;
        uint64_t earlyWalks = 0;
        bool whole = false;
        /** The Process::dataVersion at which it was last not whole. */
        uint64_t checked = 0;
        uint64_t walks = 0;
        /** The most of its 4KB pages that have been seen to be mapped. */
        uint64_t pages = 0;
        bool promotable = false;
        /** The walks of each structure. A busy one moves to the front. */
        std::vector<std::pair<uint32_t, uint64_t>> structures;
    };

    /** What one instruction's last walk found, which its next may reuse. */
    struct Site
    {
        uint64_t pc = 0;
        uint64_t codeVersion = 0;
        uint64_t dataVersion = 0;
        AddressRange same;
        CodePlace place;
        uint32_t structure = 0;
        Counts *counts = nullptr;
    };

    Site &siteOf(const Walk &walk, uint16_t alias);
    void countInRegion(const Walk &walk, uint32_t structure);

    Measurement &roi;
    std::map<PhysAddr, Process> processes;
    std::map<std::pair<CodePlace, uint32_t>, Counts> counts;
    /** By the workload's number above the region's address. */
    std::map<uint64_t, Region> regions;

    // These only save searches.
    PhysAddr latestRoot{};
    Process *latest = nullptr;
    uint64_t latestWorkload = 0;
    std::vector<Site> sites{1024};
    std::vector<std::pair<uint64_t, Region *>> recentRegions{8192};
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PROFILE_SOURCE_PROFILE_HH
