// The latest calls that a core has made to its MMU plug-in.
//
// A plug-in learns nothing from what it asks of the core, so these calls alone
// decide its state. Making them again gives a new plug-in the same state, in
// another simulator, whether or not its author wrote save().
//
// An entry that keeps hitting may be older than any history. So the hits are
// noted too, and a new plug-in that fails to make one is shown a walk for it.

#ifndef PCCSIM_MODEL_MMU_PLUGIN_HISTORY_HH
#define PCCSIM_MODEL_MMU_PLUGIN_HISTORY_HH

#include <deque>
#include <functional>

#include "model/base/address.hh"
#include "model/base/state.hh"

namespace pccsim
{

struct PluginCall
{
    enum Type : uint8_t {
        Missed,
        Walked,
        OwnWalked,
        Invalidate,
        FlushCurrent,
        FlushAll,
        SetPcid,
        /** This is no call: the plug-in served the last miss with `mapping`.
         */
        Served,
    };

    Type type = Missed;
    /** For SetPcid, its address is the PCID. */
    Access access{};
    Mapping mapping{};
};

class PluginHistory
{
  public:
    /** What the plug-in had saved by some moment, and the calls since. */
    struct Part
    {
        State saved;
        State calls;
    };

    using Parts = std::deque<Part>;

    /** It keeps at least so many calls, and at most a quarter more. */
    explicit PluginHistory(uint64_t calls);

    bool
    partIsFull() const
    {
        return inPart >= partLength;
    }

    /** The oldest part may go, since the history can start at any other. */
    void startPart(State saved);
    void add(const PluginCall &call);

    const Parts &
    parts() const
    {
        return _parts;
    }

    /** Whether it has lost any call. */
    bool
    cut() const
    {
        return _cut;
    }

    static void read(State calls,
                     const std::function<void(const PluginCall &)> &each);

  private:
    static constexpr size_t fullParts = 4;

    const uint64_t partLength;
    Parts _parts{1};
    uint64_t inPart = 0;
    /** A walk mostly follows the miss of the same access. */
    Access last{};
    bool _cut = false;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_PLUGIN_HISTORY_HH
