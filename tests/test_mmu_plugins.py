"""MMU plug-ins, coalescing, and the estimates of area and energy."""

import pytest

from pccsim.features import Metrics, Setup
from pccsim.runs import area
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

STREAM, GUPS = "stream:size=16MiB,passes=1", "gups:size=64MiB,updates=20k"
GUESSER = """
#include "model/mmu_plugin.hh"
using namespace pccsim;
struct Guesser : MmuPlugin {
    explicit Guesser(PluginSettings &) {}
    void missed(const Access &access, Mmu &mmu) override { mmu.fill(access.address, {}); }
    void walked(const Access &, const Mapping &, bool, Mmu &) override {}
};
PCCSIM_MMU_PLUGIN(Guesser)
"""


@pytest.mark.parametrize("name", ["sequential", "distance"])
def test_a_prefetcher_removes_a_streams_walks_and_not_gupss(run, name):
    stream, gups = (run("base", w, {"mmu.prefetcher": name})["metrics"] for w in (STREAM, GUPS))
    assert stream["walks"] < 0.02 * 4096
    assert stream["plugin_hits"] == pytest.approx(4096, rel=0.02)
    # The L2 TLB holds a sixteenth of the table.
    assert gups["walks"] == pytest.approx(20_000 * 15 / 16, rel=0.02)
    assert gups["l1_misses"] == gups["l2_hits"] + gups["plugin_hits"] + gups["walks"]


@pytest.mark.gem5
@pytest.mark.parametrize("cpu", ["timing", "o3"])
def test_a_prefetchers_walks_save_time_on_gem5(run, cpu):
    settings = {"cpu": cpu, "machine.walker.fixed_cycles": 500}
    plain, ahead = (
        run("base", "stream:size=256KiB,passes=1", settings | more, engine="gem5")["metrics"]
        for more in ({}, {"mmu.prefetcher": "sequential", "gem5.check_hits": True})
    )
    assert ahead["walks"] < 0.2 * 64 < 64 <= plain["walks"]
    assert ahead["plugin_walks"] == pytest.approx(64, abs=12)
    assert ahead["cycles"] < plain["cycles"] - 0.5 * 64 * 500


def test_a_wrong_fill_stops_the_run_with_the_name_and_the_address(run, engine, tmp_path):
    (tmp_path / "guess.cc").write_text(GUESSER)
    settings = {"mmu.file": str(tmp_path / "guess.cc")}
    with pytest.raises(PccsimError, match=r"plug-in guess\.cc filled a translation of 0x[0-9a-f]+"):
        run("base", "gups:size=16MiB,updates=20k", settings, engine=engine)


def test_coalescing_multiplies_the_reach_of_contiguous_memory(run):
    """mthp's pages are contiguous. Pages that are interleaved over two nodes are not."""
    table, four = "gups:size=32MiB,updates=100k", {"machine.tlb.l2.coalesce": 4}
    scattered = {"machine.cores": 2, "machine.sockets": 2, "os.mem_mode": "interleave"}

    def reach(policy, settings):
        return 8192 * (1 - run(policy, table, settings)["metrics"]["walks"] / 100_000)

    assert reach("mthp", {}) == pytest.approx(1024, rel=0.05)
    assert reach("mthp", four) == pytest.approx(4 * 1024, rel=0.05)
    assert reach("base", four | scattered | {"os.mem_bind": "0-1"}) == pytest.approx(1024, rel=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"machine.tlb.l2.coalesce": 3}, "2, 4 or 8"),
        ({"machine.tlb.l1d_2m.coalesce": 2}, "an array of 4K pages"),
        ({"machine.tlb.l2.coalesce": 2, "machine.tlb.l1d_4k.coalesce": 4}, "the same number"),
        (
            {"machine.tlb.l2.replacement": "plru", "machine.tlb.l2.ways": 12}
            | {"machine.tlb.l2.entries": 1536},
            "power of two of ways",
        ),
        ({"mmu.prefetcher": "distance", "mmu.file": "mine.cc"}, "one plug-in"),
    ],
)
def test_impossible_hardware_is_refused(settings, message):
    with pytest.raises(PccsimError, match=message):
        resolve(settings=settings)


def estimates(policy, settings, **counts):
    none = dict.fromkeys(("accesses", "l1_misses", "walks", "dumps"), 0)
    config = resolve(policy=policy, workload=["gups"], settings=settings)
    return area.estimates(Setup(config), Metrics.model_construct(**none | counts))


def test_the_default_pcc_is_the_papers_anchor():
    found = estimates("pcc", {})
    assert (found["pcc_area_mm2"], found["pcc_access_nj"]) == (0.0019, 0.0105)
    assert found["pcc_area_with_roots_mm2"] == pytest.approx(0.0019 * 160 / 88, rel=1e-3)
    assert found["pcc_access_with_roots_nj"] == pytest.approx(0.0105 * 76 / 40, rel=1e-3)
    assert estimates("pcc", {"pcc.entries": 256})["pcc_area_mm2"] == 0.0038


def test_a_runs_energy_counts_each_lookup_in_both_pccs():
    base, pcc = (estimates(p, {}, walks=43_960_000) for p in ("base", "pcc"))
    added = pcc["translation_energy_nj"] - base["translation_energy_nj"]
    assert added == pytest.approx(43.96e6 * 0.0105 * (1 + 8 * 31 / (128 * 40)), rel=1e-3)
    assert "pcc_area_mm2" not in base


def test_a_users_tracker_has_an_area_once_it_says_what_it_stores(tmp_path):
    (tmp_path / "mine.cc").touch()
    mine = {"tracker.file": str(tmp_path / "mine.cc")}
    assert estimates("pcc", mine) == {}
    assert estimates("pcc", mine | {"tracker.storage.entries": 64})["pcc_area_mm2"] == 0.00095
