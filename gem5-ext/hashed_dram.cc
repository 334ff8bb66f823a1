#include "gem5-ext/hashed_dram.hh"

#include <algorithm>
#include <memory>

#include "base/intmath.hh"

namespace gem5
{

PccHashedDram::PccHashedDram(const PccHashedDramParams &p)
    : DRAMInterface(p), refreshPeriod(p.tREFI - p.tRP), hashBanks(p.hash_banks)
{
    fatal_if(!isPowerOf2(banksPerRank), "%s needs a power of two of banks",
             name());
}

void
PccHashedDram::startup()
{
    const Tick now = curTick();
    setCurTick(now - std::min((now + refreshShift) % refreshPeriod, now));
    DRAMInterface::startup();
    setCurTick(now);
}

memory::MemPacket *
PccHashedDram::decodePacket(PacketPtr pkt, Addr pkt_addr, unsigned int size,
                            bool is_read, uint8_t pseudo_channel)
{
    const std::unique_ptr<memory::MemPacket> plain(DRAMInterface::decodePacket(
        pkt, pkt_addr, size, is_read, pseudo_channel));
    const uint32_t id = (plain->bankId ^ (hashBanks ? plain->row : 0)) %
                        (banksPerRank * ranksPerChannel);
    return new memory::MemPacket(pkt, is_read, true, pseudo_channel,
                                 id / banksPerRank, id % banksPerRank,
                                 plain->row, id, pkt_addr, size);
}

} // namespace gem5
