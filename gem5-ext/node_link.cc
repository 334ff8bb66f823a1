#include "gem5-ext/node_link.hh"

#include <algorithm>

#include "sim/system.hh"

namespace gem5
{

PccNodeLink::PccNodeLink(const Params &p)
    : MemDelay(p), ADD_STAT(localData, statistics::units::Count::get(),
                            "Requests for data from this socket"),
      ADD_STAT(remoteData, statistics::units::Count::get(),
               "Requests for data from other sockets"),
      ADD_STAT(localTables, statistics::units::Count::get(),
               "Requests of this socket's walkers"),
      ADD_STAT(remoteTables, statistics::units::Count::get(),
               "Requests of other sockets' walkers"),
      ADD_STAT(writebacks, statistics::units::Count::get(),
               "Lines written back by any socket")
{}

void
PccNodeLink::findLocalRequestors()
{
    System &system = *params().system;
    const auto &objects = params().local_objects;
    for (RequestorID id = 0; id < system.maxRequestors(); id++) {
        // gem5 gives these names without the system's.
        const std::string path =
            system.name() + "." + system.getRequestorName(id) + ".";
        local.push_back(std::any_of(
            objects.begin(), objects.end(),
            [&](const std::string &o) { return !path.rfind(o + ".", 0); }));
    }
}

Tick
PccNodeLink::delayReq(PacketPtr pkt)
{
    // A hand-off fills the caches before startup(), so this cannot wait.
    if (local.empty())
        findLocalRequestors();
    if (pkt->isWriteback() || pkt->cmd == MemCmd::WriteClean)
        ++writebacks;
    else if (!pkt->needsResponse())
        return 0;
    else if (pkt->req->isPTWalk())
        ++(local.at(pkt->requestorId()) ? localTables : remoteTables);
    else
        ++(local.at(pkt->requestorId()) ? localData : remoteData);
    return 0;
}

Tick
PccNodeLink::delayResp(PacketPtr pkt)
{
    return local.at(pkt->requestorId()) ? 0 : params().remote_latency;
}

std::map<std::string, uint64_t>
PccNodeLink::traffic() const
{
    return {
        {"local_data_requests", localData.value()},
        {"remote_data_requests", remoteData.value()},
        {"local_table_requests", localTables.value()},
        {"remote_table_requests", remoteTables.value()},
        {"memory_writebacks", writebacks.value()},
    };
}

} // namespace gem5
