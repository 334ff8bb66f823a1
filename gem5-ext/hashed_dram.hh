// DRAM whose bank number is XORed with the row's low bits, as in real
// controllers.
//
// gem5 takes the bank from address bits that lie within a 2MB page. Two arrays
// in huge pages that are read in step would always conflict in one bank.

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

  private:
    const bool hashBanks;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_HASHED_DRAM_HH__
