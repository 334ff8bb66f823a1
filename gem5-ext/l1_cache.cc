#include "gem5-ext/l1_cache.hh"

namespace gem5
{

void
PccL1Cache::handleTimingReqMiss(PacketPtr pkt, CacheBlk *blk,
                                Tick forward_time, Tick request_time)
{
    const bool hurries = walksFirst && pkt->req->isPTWalk();
    const Addr line = pkt->getBlockAddr(blkSize);
    Cache::handleTimingReqMiss(pkt, blk, forward_time, request_time);
    if (MSHR *mshr = hurries ? mshrQueue.findMatch(line, false) : nullptr)
        mshrQueue.moveToFront(mshr);
}

} // namespace gem5
