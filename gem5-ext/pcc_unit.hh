// Holds the PCC, or the user's tracker, and gives it gem5's statistics and
// checkpoints.

#ifndef __PCCSIM_GEM5_EXT_PCC_UNIT_HH__
#define __PCCSIM_GEM5_EXT_PCC_UNIT_HH__

#include <deque>
#include <memory>

#include "base/statistics.hh"
#include "model/tracker.hh"
#include "params/PccUnit.hh"
#include "sim/sim_object.hh"

namespace gem5
{

class PccUnit : public SimObject
{
  public:
    explicit PccUnit(const PccUnitParams &p);

    void resetStats() override;
    void serialize(CheckpointOut &cp) const override;
    void unserialize(CheckpointIn &cp) override;

    const std::unique_ptr<pccsim::Tracker> model;

  private:
    const bool builtIn;
    pccsim::Statistics atReset;
    std::deque<statistics::Value> counts;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_PCC_UNIT_HH__
