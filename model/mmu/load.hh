// Makes the tracker and the MMU plug-in that the hardware description asks
// for. A user's own is loaded from its shared library.

#ifndef PCCSIM_MODEL_MMU_LOAD_HH
#define PCCSIM_MODEL_MMU_LOAD_HH

#include <memory>

#include "model/base/json_table.hh"
#include "model/mmu_plugin.hh"

namespace pccsim
{

// Both throw std::invalid_argument for a library or setting that is wrong.

std::unique_ptr<Tracker> makeTracker(const JsonTable &hardware);

std::unique_ptr<MmuPlugin> loadMmuPlugin(const std::string &library,
                                         const JsonTable::Strings &settings);

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_LOAD_HH
