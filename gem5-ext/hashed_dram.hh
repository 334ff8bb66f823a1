// DRAM whose bank number is XORed with the row's low bits, as in real
// controllers.
//
// gem5 takes the bank from address bits that lie within a 2MB page. Two arrays
// in huge pages that are read in step would always conflict in one bank.
//
// Its refreshes also keep their beat while the atomic CPU runs. gem5 would
// start each window with a whole period that has none.

#ifndef __PCCSIM_GEM5_EXT_HASHED_DRAM_HH__
#define __PCCSIM_GEM5_EXT_HASHED_DRAM_HH__

#include "mem/dram_interface.hh"
#include "params/PccHashedDram.hh"

namespace gem5
{

class PccHashedDram : public memory::DRAMInterface
{
  public:
    explicit PccHashedDram(const PccHashedDramParams &p);

    memory::MemPacket *decodePacket(PacketPtr pkt, Addr pkt_addr,
                                    unsigned int size, bool is_read,
                                    uint8_t pseudo_channel) override;

    void startup() override;

    /** Moves the beat, so that windows from one checkpoint differ in it. */
    void
    shiftRefreshes(Tick ticks)
    {
        refreshShift = ticks;
    }

  private:
    const Tick refreshPeriod;
    Tick refreshShift = 0;
    const bool hashBanks;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_HASHED_DRAM_HH__
