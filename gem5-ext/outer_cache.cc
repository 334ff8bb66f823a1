#include "gem5-ext/outer_cache.hh"

#include "gem5-ext/versions.hh"
#include "sim/system.hh"

namespace gem5
{

void
PccOuterCache::allowDeferring(SnoopFilter &below)
{
    // A prefetcher looks for lines with no access().
    if (prefetcher)
        return;
    filter = &below;
    fullness.resize(sets);
    deferred.reset(new Deferred[sets * ways]);
}

bool
PccOuterCache::defer(Addr line, bool dirty)
{
    if (!filter)
        return false;
    const size_t number = line / blkSize % sets;
    Set &set = fullness[number];
    if (set.taken >= ways ||
        (set.taken > set.deferred && findLine(*tags, line)))
        return false;
    set.taken++;
    deferred[number * ways + set.deferred++] = {line, dirty, curTick()};
    return true;
}

/** Does what a miss would have done, at the time of the line's last use. */
void
PccOuterCache::load(const Deferred &line)
{
    const Tick now = curTick();
    setCurTick(line.used);
    const auto request = std::make_shared<Request>(line.line, blkSize, 0,
                                                   Request::funcRequestorId);
    Packet miss(request, MemCmd::ReadSharedReq);
    const auto &port = static_cast<ResponsePort &>(memSidePort.getPeer());
    filter->lookupRequest(&miss, port);
    filter->finishRequest(false, line.line, false);
    miss.makeResponse();
    filter->updateResponse(&miss, port);

    PacketList writebacks;
    CacheBlk *const blk = allocateBlock(&miss, writebacks);
    panic_if(!blk || !writebacks.empty(), "A deferred line has no room");
    blk->setCoherenceBits(CacheBlk::ReadableBit | CacheBlk::WritableBit |
                          (line.dirty ? CacheBlk::DirtyBit : 0));
    blk->setWhenReady(line.used);
    Packet read(request, MemCmd::ReadReq);
    read.dataStatic(blk->data);
    system->getPhysMem().functionalAccess(&read);
    setCurTick(now);
}

void
PccOuterCache::prepareFor(Addr line)
{
    const size_t number = line / blkSize % sets;
    Set &set = fullness[number];
    Deferred *const first = &deferred[number * ways];
    Deferred *const end = first + set.deferred;
    Deferred *const found = std::find_if(
        first, end, [&](const Deferred &each) { return each.line == line; });
    if (found != end) {
        load(*found);
        *found = first[--set.deferred];
    } else if (findLine(*tags, line)) {
        return;
    } else if (set.taken < ways) {
        set.taken++;
    } else {
        std::for_each(first, end, [&](const Deferred &each) { load(each); });
        set.deferred = 0;
    }
}

/** A line of non-temporal stores passes through, unless it is expected. */
bool
PccOuterCache::access(PacketPtr pkt, CacheBlk *&blk, Cycles &lat,
                      PacketList &writebacks)
{
    const Addr line = pkt->getBlockAddr(blkSize);
    if (filter)
        prepareFor(line);
    if (!pkt->isWriteback() || !isNonTemporal(*pkt) || findLine(*tags, line) ||
        mshrQueue.findMatch(line, false) || writeBuffer.findMatch(line, false))
        return Cache::access(pkt, blk, lat, writebacks);
    blk = nullptr;
    lat = lookupLatency;
    return false;
}

/**
 * A line that will be overwritten is not read, but a real core must still ask
 * the line's home for it. gem5 grants that at the nearest crossbar.
 */
void
PccOuterCache::serviceMSHRTargets(MSHR *mshr, PacketPtr pkt, CacheBlk *blk)
{
    if (pkt->cmd == MemCmd::InvalidateResp)
        pkt->headerDelay += ownershipLatency;
    Cache::serviceMSHRTargets(mshr, pkt, blk);
}

} // namespace gem5
