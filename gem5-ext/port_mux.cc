#include "gem5-ext/port_mux.hh"

#include <algorithm>

namespace gem5
{

PccPortMux::PccPortMux(const PccPortMuxParams &p) : SimObject(p), outlet(*this)
{
    for (unsigned i = 0; i < p.port_cpu_side_connection_count; i++)
        inlets.emplace_back(*this, i);
}

Port &
PccPortMux::getPort(const std::string &if_name, PortID idx)
{
    if (if_name == "cpu_side")
        return inlets.at(idx);
    return if_name == "mem_side" ? outlet : SimObject::getPort(if_name, idx);
}

template <class Send>
void
PccPortMux::forSnoopers(Send send)
{
    for (Inlet &inlet : inlets) {
        if (inlet.isSnooping())
            send(inlet);
    }
}

PccPortMux::Inlet::Inlet(PccPortMux &mux, unsigned index)
    : ResponsePort(csprintf("%s.cpu_side[%u]", mux.name(), index)), mux(mux)
{}

AddrRangeList
PccPortMux::Inlet::getAddrRanges() const
{
    return mux.outlet.getAddrRanges();
}

Tick
PccPortMux::Inlet::recvAtomic(PacketPtr pkt)
{
    return mux.outlet.sendAtomic(pkt);
}

void
PccPortMux::Inlet::recvFunctional(PacketPtr pkt)
{
    mux.outlet.sendFunctional(pkt);
}

bool
PccPortMux::Inlet::recvTimingReq(PacketPtr pkt)
{
    const RequestorID id = pkt->requestorId();
    if (id >= mux.routes.size())
        mux.routes.resize(id + 1);
    mux.routes[id] = this;

    if (!mux.blocked && mux.outlet.sendTimingReq(pkt))
        return true;
    mux.blocked = true;
    if (!std::count(mux.refused.begin(), mux.refused.end(), this))
        mux.refused.push_back(this);
    return false;
}

void
PccPortMux::Inlet::recvRespRetry()
{
    mux.outlet.sendRetryResp();
}

PccPortMux::Outlet::Outlet(PccPortMux &mux)
    : RequestPort(mux.name() + ".mem_side"), mux(mux)
{}

bool
PccPortMux::Outlet::isSnooping() const
{
    return true;
}

Tick
PccPortMux::Outlet::recvAtomicSnoop(PacketPtr pkt)
{
    mux.forSnoopers([&](Inlet &inlet) { inlet.sendAtomicSnoop(pkt); });
    return 0;
}

void
PccPortMux::Outlet::recvFunctionalSnoop(PacketPtr pkt)
{
    mux.forSnoopers([&](Inlet &inlet) { inlet.sendFunctionalSnoop(pkt); });
}

void
PccPortMux::Outlet::recvTimingSnoopReq(PacketPtr pkt)
{
    mux.forSnoopers([&](Inlet &inlet) { inlet.sendTimingSnoopReq(pkt); });
}

bool
PccPortMux::Outlet::recvTimingResp(PacketPtr pkt)
{
    return mux.routes.at(pkt->requestorId())->sendTimingResp(pkt);
}

void
PccPortMux::Outlet::recvReqRetry()
{
    mux.blocked = false;
    while (!mux.blocked && !mux.refused.empty()) {
        Inlet *inlet = mux.refused.front();
        mux.refused.pop_front();
        inlet->sendRetryReq();
    }
}

} // namespace gem5
