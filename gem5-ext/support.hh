// Helpers that the SimObjects share: debug flags, the model's errors and saved
// state in gem5's terms, and a simple request port.

#ifndef __PCCSIM_GEM5_EXT_SUPPORT_HH__
#define __PCCSIM_GEM5_EXT_SUPPORT_HH__

#include <functional>
#include <stdexcept>
#include <string>

#include "base/debug.hh"
#include "base/logging.hh"
#include "mem/qport.hh"
#include "model/base/archive.hh"
#include "sim/serialize.hh"
#include "sim/sim_object.hh"

namespace gem5
{

namespace debug
{
inline SimpleFlag PCC("PCC", "PCC registers, dumps and interrupts");
inline SimpleFlag PCCWalk("PCCWalk", "Page walks and TLB invalidations");
} // namespace debug

/** Calls the model, and turns any exception into gem5's fatal(). */
template <class Make>
auto
orFatal(const std::string &who, Make make) -> decltype(make())
{
    try {
        return make();
    } catch (const std::exception &error) {
        fatal("%s: %s", who, error.what());
    }
}

/** The same, for a path on which it would be slow to make the name. */
template <class Make>
auto
orFatal(const SimObject &who, Make make) -> decltype(make())
{
    try {
        return make();
    } catch (const std::exception &error) {
        fatal("%s: %s", who.name(), error.what());
    }
}

template <class Model>
void
saveModel(CheckpointOut &cp, const Model &model)
{
    pccsim::State state;
    // Saving changes nothing, but archive() also loads, so it is not const.
    pccsim::Archive{state, pccsim::Archive::Save}(const_cast<Model &>(model));
    arrayParamOut(cp, "model", state.words);
}

template <class Model>
void
loadModel(CheckpointIn &cp, Model &model)
{
    pccsim::State state;
    arrayParamIn(cp, "model", state.words);
    orFatal(Serializable::currentSection(), [&] {
        pccsim::Archive{state, pccsim::Archive::Load}(model);
    });
}

/** A request port that queues what it sends, and owns what comes back. */
class PccRequestPort : public QueuedRequestPort
{
  public:
    PccRequestPort(SimObject &owner, std::function<void(PacketPtr)> receive)
        : QueuedRequestPort(owner.name() + ".port", requests, snoopResponses),
          requests(owner, *this), snoopResponses(owner, *this),
          receive(std::move(receive))
    {}

  private:
    bool
    recvTimingResp(PacketPtr pkt) override
    {
        receive(pkt);
        delete pkt;
        return true;
    }

    ReqPacketQueue requests;
    SnoopRespPacketQueue snoopResponses;
    std::function<void(PacketPtr)> receive;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_SUPPORT_HH__
