// Trains a branch predictor on the branches that QEMU ran before a snapshot.

#ifndef __PCCSIM_GEM5_EXT_PREDICTOR_TRAINING_HH__
#define __PCCSIM_GEM5_EXT_PREDICTOR_TRAINING_HH__

#include "cpu/pred/bpred_unit.hh"
#include "model/sim/branch_history.hh"

namespace gem5
{

void trainPredictor(branch_prediction::BPredUnit &predictor,
                    const pccsim::BranchHistory &history);

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_PREDICTOR_TRAINING_HH__
