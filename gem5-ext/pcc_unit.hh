#ifndef __PCCSIM_GEM5_EXT_PCC_UNIT_HH__
#define __PCCSIM_GEM5_EXT_PCC_UNIT_HH__

#include "base/statistics.hh"
#include "model/pcc.hh"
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

    pccsim::Pcc model;

  private:
    pccsim::Pcc::Counts atReset;
    statistics::Value trained;
    statistics::Value filtered;
    statistics::Value halvings;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_PCC_UNIT_HH__
