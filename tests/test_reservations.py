"""What a fault maps: reservations, Quicksilver, multi-size pages, and the time that faults take."""

import pytest
from support import MIB, events

from pccsim.reports.pareto import front
from pccsim.runs import memory_maps
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

QUICK = {"pcc.interval": 30_000}
GUPS = "gups:size=16MiB,updates=100k"
SYNC_1, ASYNC = {"quicksilver.threshold": 1}, {"quicksilver.mode": "async", **QUICK}


def sparse(pages, size="32MiB", more=""):
    return f"sparse:size={size},pages={pages},reads=20k{more}"


def test_a_sparse_heap_bloats_only_past_the_threshold(run, slow_engine):
    def resident(policy, pages, settings=()):
        metrics = run(policy, sparse(pages), settings, engine=slow_engine)["metrics"]
        return metrics["resident_bytes"]

    base = resident("base", 32)
    assert resident("reservation", 32) == resident("quicksilver", 32) == pytest.approx(base, 0.02)
    assert min(resident("thp", 32), resident("quicksilver", 32, SYNC_1)) > 4 * base
    base = resident("base", 128)
    assert resident("quicksilver", 128) > 2.5 * base
    patient = {**ASYNC, "quicksilver.threshold": 256}
    assert resident("quicksilver", 128, patient) == pytest.approx(base, 0.02)


def test_unused_frames_are_reported_apart(run, slow_engine):
    result = run("reservation", sparse(32, "16MiB"), engine=slow_engine)
    # One region is full, and seven are not. The C library's heap has a reservation too.
    assert 7 * 480 * 4096 <= result["metrics"]["reserved_bytes"] <= 8 * 512 * 4096
    assert result["metrics"]["huge_bytes"] == 2 * MIB
    assert memory_maps.load(result["out"])["end"].count("reserved") in (7, 8)


@pytest.mark.parametrize(
    ("policy", "settings", "faults"),
    [
        ("quicksilver", SYNC_1, 1),
        ("quicksilver", {}, 64),
        ("reservation", {}, 512),
        ("mthp", {}, 32),
    ],
    ids=["sync-1", "sync-64", "reservation", "mthp"],
)
def test_the_faults_that_fill_a_region(run, slow_engine, policy, settings, faults):
    small, large = (
        run(policy, sparse(512, size, ",region=whole"), settings, engine=slow_engine)["metrics"]
        for size in ("8MiB", "16MiB")
    )
    assert large["faults"] - small["faults"] == pytest.approx(4 * faults, rel=0.05)
    assert large["copied_bytes"] == small["copied_bytes"] < MIB / 4
    if policy == "mthp":
        assert large["mthp_faults"] - small["mthp_faults"] == 4 * 32
    else:
        assert (large["promotions"], large["peak_huge_bytes"]) == (8, 16 * MIB)


def test_multi_size_pages_save_no_walk_and_obey_the_budget(run):
    base = run("base", GUPS)["metrics"]
    mthp = run("mthp", GUPS, {"mthp.size": "256KiB", "os.budget": "5MiB"})["metrics"]
    assert mthp["walks"] == pytest.approx(base["walks"], rel=0.02)
    assert (mthp["mthp_bytes"], mthp["huge_bytes"]) == (5 * MIB, 0)


def test_async_promotes_at_the_fault_after_the_daemon_has_zeroed(run):
    settings = {"quicksilver.mode": "async", "pcc.interval": 600}
    metrics = run("quicksilver", sparse(512, "16MiB", ",region=whole"), settings)["metrics"]
    assert metrics["promotions"] == 8
    # A tick is 20 accesses, so the daemon comes within a few dozen faults of the 64th.
    assert 8 * 64 < metrics["faults"] < 8 * 128 + 100
    assert metrics["longest_fault_instructions"] < 200_000 < metrics["policy_instructions"] / 8


def test_pcc_on_reservations_copies_nothing(run, engine):
    settings = {**QUICK, "os.budget": "8MiB"}
    copying, in_place = (run(p, GUPS, settings, engine=engine) for p in ("pcc", "pcc-reservation"))
    ours, theirs = in_place["metrics"], copying["metrics"]
    assert ours["huge_bytes"] == theirs["huge_bytes"] == 8 * MIB
    assert in_place["driver"]["promotions_in_place"] == len(events(in_place, "promote")) == 4
    assert theirs["copied_bytes"] - ours["copied_bytes"] == 8 * MIB
    assert ours["walks"] == pytest.approx(theirs["walks"], rel=0.05)
    assert ours["policy_instructions"] < theirs["policy_instructions"] / 2


def test_the_coldest_reservation_gives_way(run):
    settings = {"os.fragmentation": "80%", "pcc.interval": 375_000, "os.budget": "4MiB"}
    result = run("pcc-reservation", "bfs:graph=kron:19", settings, machine="haswell-scaled")
    # The graph loads first, and its reservations take every clean block.
    assert result["driver"]["reservations_evacuated"] > 0
    assert result["processes"][0]["arrays"]["property"]["huge_bytes"] == 4 * MIB


def test_evacuation_recovers_blocks_that_freebsd_does_not(run):
    aged = {"os.fragmenter": "partial", "os.fragmentation": "90%"}
    freebsd, quicksilver = (
        run(policy, "gups:size=64MiB,updates=100k", aged | more)["metrics"]
        for policy, more in (("reservation", {}), ("quicksilver", SYNC_1))
    )
    assert quicksilver["huge_bytes"] >= 2 * freebsd["huge_bytes"] > 0
    assert quicksilver["walks"] < freebsd["walks"]


@pytest.mark.parametrize(
    ("policy", "pages"), [("reservation", 32), ("quicksilver", 128), ("pcc-adaptive", 32)]
)
def test_a_program_that_fits_under_base_is_not_killed(run, policy, pages):
    result = run(policy, sparse(pages, "480MiB", ",region=whole"))
    assert "answer: right" in result["stdout"]
    assert result["driver"]["reservations_broken" if pages < 64 else "rescue_splits"] > 0


@pytest.mark.parametrize(
    ("policy", "fault", "huge_faults", "in_place"),
    [("hawkeye", "reserve", 0, 8), ("pcc", "huge", 8, 0), ("thp", "base", 0, 0)],
)
def test_the_fault_is_a_choice_of_its_own(run, policy, fault, huge_faults, in_place):
    result = run(policy, GUPS + ",region=whole", {**QUICK, "os.fault": fault})
    assert result["metrics"]["huge_faults"] == huge_faults
    assert result["driver"]["promotions_in_place"] == in_place
    assert result["metrics"]["peak_huge_bytes"] == 16 * MIB


HOOK = """
#include "policy.h"

static enum pcc_fault by_address(const struct vm_fault *vmf)
{
	return PCC_FAULT_BASE + (vmf->address - vmf->vma->vm_start) / PMD_SIZE % 3;
}

static struct pcc_policy thirds = { .name = "thirds" };
PCC_POLICY(thirds);
PCC_FAULT_HOOK(thirds, by_address);
"""


def test_a_users_policy_chooses_for_each_fault(run, tmp_path):
    (tmp_path / "thirds.c").write_text(HOOK)
    metrics = run(str(tmp_path / "thirds.c"), sparse(12, "12MiB"))["metrics"]
    assert metrics["huge_bytes"] == 4 * MIB
    assert metrics["reserved_bytes"] == 2 * 500 * 4096


@pytest.mark.parametrize(
    ("policy", "settings", "message"),
    [
        ("quicksilver", {"os.fault": "huge"}, "quicksilver cannot work with os.fault=huge"),
        ("thp", {"os.fault": "reserve"}, "it needs os.fault=huge or base"),
        ("mthp", {"mthp.size": "48KiB"}, "mthp.size: must be a power of two"),
    ],
)
def test_a_combination_that_cannot_work_is_refused(policy, settings, message):
    with pytest.raises(PccsimError, match=message):
        resolve(policy=policy, workload=[GUPS], settings=settings)


def test_a_huge_fault_is_the_longest(run, slow_engine):
    # The faults that read the program's own file are long too, so they must be under 1%.
    work = "sparse:size=8MiB,pages=500,reads=1k,region=whole"
    base, thp = (run(policy, work, engine=slow_engine)["metrics"] for policy in ("base", "thp"))
    # Clearing a page takes 64 stores of a line, and a few instructions for each page.
    assert 512 < base["median_fault_instructions"] < 4000
    assert base["median_fault_instructions"] <= base["p99_fault_instructions"] < 512 * 64
    assert 512 * 64 < thp["longest_fault_instructions"] < 4 * 512 * 64
    assert base["longest_fault_instructions"] < thp["longest_fault_instructions"]
    assert thp["faults"] == thp["small_faults"] + 4
    assert "longest_fault_cycles" not in thp
    untimed = run("base", work, {"profile.faults": False}, engine=slow_engine)["metrics"]
    assert "longest_fault_instructions" not in untimed


@pytest.mark.gem5
def test_faults_are_timed_in_cycles(run):
    work = "sparse:size=2MiB,pages=100,reads=1k,region=whole"
    metrics = run("base", work, {"cpu": "timing"}, engine="gem5")["metrics"]
    times = [metrics[f"{which}_fault_cycles"] for which in ("median", "p99", "longest")]
    assert metrics["median_fault_instructions"] < times[0] <= times[1] <= times[2]
    assert 100 * times[0] < metrics["kernel_cycles"]


def test_the_pareto_front():
    points = [(0, 1.0), (2, 1.3), (2, 1.1), (3, 1.2), (5, 1.3), (6, 1.4)]
    assert front(points) == [(0, 1.0), (2, 1.3), (6, 1.4)]
    assert front([(0, 9), (1, 9), (2, 7), (2, 4), (3, 5)], less_is_better=True) == [(0, 9), (2, 4)]
