#include "gem5-ext/port_mux.hh"

#include <algorithm>

namespace gem5
{

PccPortMux::PccPortMux(const PccPortMuxParams &p)
    : SimObject(p), memSide(*this)
{
    for (unsigned i = 0; i < p.port_cpu_side_connection_count; i++)
        cpuSides.emplace_back(*this, i);
}

Port &
PccPortMux::getPort(const std::string &if_name, PortID idx)
{
    if (if_name == "cpu_side")
        return cpuSides.at(idx);
    return if_name == "mem_side" ? memSide : SimObject::getPort(if_name, idx);
}

template <class Send>
void
PccPortMux::forSnoopers(Send send)
{
    for (CpuSide &port : cpuSides) {
        if (port.isSnooping())
            send(port);
    }
}

PccPortMux::CpuSide::CpuSide(PccPortMux &mux, unsigned index)
    : ResponsePort(csprintf("%s.cpu_side[%u]", mux.name(), index)), mux(mux)
{}

AddrRangeList
PccPortMux::CpuSide::getAddrRanges() const
{
    return mux.memSide.getAddrRanges();
}

Tick
PccPortMux::CpuSide::recvAtomic(PacketPtr pkt)
{
    return mux.memSide.sendAtomic(pkt);
}

void
PccPortMux::CpuSide::recvFunctional(PacketPtr pkt)
{
    mux.memSide.sendFunctional(pkt);
}

bool
PccPortMux::CpuSide::recvTimingReq(PacketPtr pkt)
{
    const RequestorID id = pkt->requestorId();
    if (id >= mux.routes.size())
        mux.routes.resize(id + 1);
    mux.routes[id] = this;

    if (!mux.blocked && mux.memSide.sendTimingReq(pkt))
        return true;
    mux.blocked = true;
    if (!std::count(mux.refused.begin(), mux.refused.end(), this))
        mux.refused.push_back(this);
    return false;
}

void
PccPortMux::CpuSide::recvRespRetry()
{
    mux.memSide.sendRetryResp();
}

PccPortMux::MemSide::MemSide(PccPortMux &mux)
    : RequestPort(mux.name() + ".mem_side"), mux(mux)
{}

bool
PccPortMux::MemSide::isSnooping() const
{
    return true;
}

Tick
PccPortMux::MemSide::recvAtomicSnoop(PacketPtr pkt)
{
    mux.forSnoopers([&](CpuSide &port) { port.sendAtomicSnoop(pkt); });
    return 0;
}

void
PccPortMux::MemSide::recvFunctionalSnoop(PacketPtr pkt)
{
    mux.forSnoopers([&](CpuSide &port) { port.sendFunctionalSnoop(pkt); });
}

void
PccPortMux::MemSide::recvTimingSnoopReq(PacketPtr pkt)
{
    mux.forSnoopers([&](CpuSide &port) { port.sendTimingSnoopReq(pkt); });
}

bool
PccPortMux::MemSide::recvTimingResp(PacketPtr pkt)
{
    return mux.routes.at(pkt->requestorId())->sendTimingResp(pkt);
}

void
PccPortMux::MemSide::recvReqRetry()
{
    mux.blocked = false;
    while (!mux.blocked && !mux.refused.empty()) {
        CpuSide *port = mux.refused.front();
        mux.refused.pop_front();
        port->sendRetryReq();
    }
}

} // namespace gem5
