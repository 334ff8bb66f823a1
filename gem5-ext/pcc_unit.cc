#include "gem5-ext/pcc_unit.hh"

#include "gem5-ext/support.hh"
#include "model/mmu/load.hh"

namespace gem5
{

namespace
{

const char *
describe(const std::string &statistic)
{
    static const std::map<std::string, const char *> ours = {
        {"trained", "Walks that trained the 2MB PCC"},
        {"filtered", "Walks that the cold-miss filter kept from it"},
        {"halvings", "Halvings of its counters, in the dumps so far"},
    };
    return ours.count(statistic) ? ours.at(statistic) : "The tracker's own";
}

} // namespace

PccUnit::PccUnit(const PccUnitParams &p)
    : SimObject(p),
      model(orFatal(
          p.name, [&] { return makeTracker(pccsim::JsonTable(p.hardware)); })),
      builtIn(p.tracker.empty())
{
    for (const auto &statistic : model->statistics()) {
        const std::string &key = statistic.first;
        counts
            .emplace_back(this, key.c_str(), statistics::units::Count::get(),
                          describe(key))
            .functor([this, key] {
                return model->statistics()[key] - atReset[key];
            });
    }
}

void
PccUnit::resetStats()
{
    SimObject::resetStats();
    atReset = model->statistics();
}

void
PccUnit::serialize(CheckpointOut &cp) const
{
    SERIALIZE_SCALAR(builtIn);
    saveModel(cp, *model);
}

void
PccUnit::unserialize(CheckpointIn &cp)
{
    // Guests boot and load with an idle PCC, so a user's tracker that
    // continues from such a checkpoint has nothing to restore.
    bool was_built_in = true;
    paramIn(cp, "builtIn", was_built_in);
    if (was_built_in == builtIn)
        loadModel(cp, *model);
}

} // namespace gem5
