// Loads a user's tracker from its shared library.

#ifndef PCCSIM_MODEL_TRACKER_LIBRARY_HH
#define PCCSIM_MODEL_TRACKER_LIBRARY_HH

#include <memory>

#include "model/tracker.hh"

namespace pccsim
{

/**
 * @param settings Each is NAME=VALUE.
 * @throws std::invalid_argument for a library or a setting that will not do.
 */
std::unique_ptr<Tracker> loadTracker(const std::string &path,
                                     const std::vector<std::string> &settings);

} // namespace pccsim

#endif // PCCSIM_MODEL_TRACKER_LIBRARY_HH
