#include "gem5-ext/pcc_unit.hh"

#include "gem5-ext/support.hh"

namespace gem5
{

namespace
{

pccsim::Pcc
makeModel(const PccUnitParams &p)
{
    fatal_if(p.replacement != "lru" && p.replacement != "lfu",
             "%s: replacement must be lru or lfu, not '%s'", p.name,
             p.replacement);
    return orFatal(p.name, [&] {
        return pccsim::Pcc({{p.entries, p.assoc},
                            {p.giant_entries, p.giant_assoc},
                            p.counter_bits,
                            p.replacement == "lfu" ? pccsim::Replacement::Lfu
                                                   : pccsim::Replacement::Lru,
                            p.cold_filter});
    });
}

} // namespace

PccUnit::PccUnit(const PccUnitParams &p)
    : SimObject(p), model(makeModel(p)),
      ADD_STAT(trained, statistics::units::Count::get(),
               "Walks that trained the 2MB PCC"),
      ADD_STAT(filtered, statistics::units::Count::get(),
               "Walks that the cold-miss filter kept from it"),
      ADD_STAT(halvings, statistics::units::Count::get(),
               "Halvings of its counters, in the dumps so far")
{
    trained.functor(
        [this] { return model.counts().trained - atReset.trained; });
    filtered.functor(
        [this] { return model.counts().filtered - atReset.filtered; });
    halvings.functor(
        [this] { return model.counts().halvings - atReset.halvings; });
}

void
PccUnit::resetStats()
{
    SimObject::resetStats();
    atReset = model.counts();
}

void
PccUnit::serialize(CheckpointOut &cp) const
{
    saveModel(cp, model);
}

void
PccUnit::unserialize(CheckpointIn &cp)
{
    loadModel(cp, model);
}

} // namespace gem5
