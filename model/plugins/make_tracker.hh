// Makes the tracker that the hardware description asks for: the PCC, or a
// user's own, which is loaded from its shared library.

#ifndef PCCSIM_MODEL_PLUGINS_MAKE_TRACKER_HH
#define PCCSIM_MODEL_PLUGINS_MAKE_TRACKER_HH

#include <memory>

#include "model/base/json_table.hh"
#include "model/plugins/tracker.hh"

namespace pccsim
{

/** @throws std::invalid_argument for a library or setting that is wrong. */
std::unique_ptr<Tracker> makeTracker(const JsonTable &hardware);

} // namespace pccsim

#endif // PCCSIM_MODEL_PLUGINS_MAKE_TRACKER_HH
