// The link into one NUMA node's memory, which counts requests and delays the
// responses to other sockets. Requests are not delayed, so a read can never
// overtake a write-back.
//
// Not modelled: the link's bandwidth, and extra latency when another socket's
// cache supplies a line. gem5 does not say which socket a write-back comes
// from, so write-backs are counted apart.

#ifndef __PCCSIM_GEM5_EXT_NODE_LINK_HH__
#define __PCCSIM_GEM5_EXT_NODE_LINK_HH__

#include <map>
#include <string>
#include <vector>

#include "base/statistics.hh"
#include "mem/mem_delay.hh"
#include "params/PccNodeLink.hh"

namespace gem5
{

class PccNodeLink : public MemDelay
{
  public:
    PARAMS(PccNodeLink);
    explicit PccNodeLink(const Params &p);

    /** Requests since the statistics were reset, by kind. */
    std::map<std::string, uint64_t> traffic() const;

  private:
    void findLocalRequestors();

    Tick delayReq(PacketPtr pkt) override;
    Tick delayResp(PacketPtr pkt) override;

    /** Whether each requestor ID belongs to this node's socket. */
    std::vector<bool> local;

    statistics::Scalar localData;
    statistics::Scalar remoteData;
    statistics::Scalar localTables;
    statistics::Scalar remoteTables;
    statistics::Scalar writebacks;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_NODE_LINK_HH__
