"""The PCC's software rivals: DAMON, and samples of walks by PEBS or IBS."""

import pytest
from support import MIB, events, removed

from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

GUPS = "gups:size=16MiB,updates=200k"
# A TLB of this preset reaches as much of this graph as a Haswell's does of a large one.
BFS = "bfs:graph=kron:18"
BFS_SETTINGS = {"os.budget": "2MiB", "pcc.interval": 600_000}
IDLE = {"os.budget": "0", "pcc.interval": 120_000}
SAMPLED = {"cpu": "timing", "sample.enabled": True, "sample.windows": 10, "sample.window": 5000}
TUNED = {"damon": {"damon.hot_percent": 50}, "pebs": {}, "ibs": {"ibs.period": 10_000}}


def bfs(run, policy, engine="qemu"):
    settings = BFS_SETTINGS | TUNED.get(policy, {})
    return run(policy, BFS, settings, engine=engine, machine="haswell-scaled")


@pytest.mark.parametrize("policy", TUNED)
def test_a_rival_finds_the_hot_array_of_bfs(run, policy):
    base, rival, ideal = (bfs(run, each) for each in ("base", policy, "ideal"))
    first = int(events(rival, "promote")[0]["address"], 16)
    assert first == rival["processes"][0]["arrays"]["property"]["address"]
    assert removed(*(each["metrics"] for each in (base, rival, ideal))) > 0.5
    assert rival["metrics"]["scan_instructions"] > 0
    assert "pcc_area_mm2" not in rival["metrics"]
    assert rival["warnings"] == []


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("policy", TUNED)
def test_the_engines_agree_on_a_rivals_walks(run, policy):
    qemu, gem5 = (bfs(run, policy, engine)["metrics"] for engine in ("qemu", "gem5"))
    assert gem5["walks"] == pytest.approx(qemu["walks"], rel=0.05)


def test_pebs_records_every_nth_walk_and_interrupts_for_each_buffer(run, engine):
    settings = {"os.budget": "0", "pcc.interval": 10_000_000, "pebs.period": 50, "pebs.buffer": 32}
    metrics = run("pebs", GUPS, settings, engine=engine)["metrics"]
    assert metrics["samples"] == pytest.approx(metrics["walks"] / 50, abs=1)
    assert metrics["sampler_interrupts"] == pytest.approx(metrics["samples"] / 32, rel=0.03)
    assert metrics["samples_lost"] == 0


def test_ibs_samples_instructions_and_so_estimates_the_walks(run, engine):
    settings = {"ibs.period": 10_000, "pcc.interval": 390_000}
    result = run("ibs", GUPS, settings, engine=engine)
    metrics = result["metrics"]
    assert metrics["samples"] == pytest.approx(metrics["instructions"] / 10_064, rel=0.01)
    assert metrics["sampler_interrupts"] == metrics["samples"]
    # About 15 of the samples meet a walk.
    estimate = sum(int(event["value"]) for event in events(result, "promote"))
    assert estimate == pytest.approx(metrics["walks"], rel=0.7)


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize(("cpu", "period"), [("timing", 10), ("o3", 10), ("o3", 100)])
def test_each_pebs_record_stalls_the_core_for_its_assist(run, cpu, period):
    """With the longer period, misses are queued for the walker as each stall begins."""
    settings = {"cpu": cpu, "pebs.period": period, "gem5.load": "qemu"}
    free, slow = (
        run("pebs", "gups:size=16MiB,updates=20k", settings | {"pebs.assist_ns": ns}, engine="gem5")
        for ns in (0, 250)
    )
    added = slow["metrics"]["user_cycles"] - free["metrics"]["user_cycles"]
    # The source measured 200 to 300 ns.
    assert added == pytest.approx(slow["metrics"]["assist_cycles"], rel=0.2)


def test_damons_cost_follows_its_rate_and_is_bounded_by_its_regions(run):
    usual = IDLE | {"damon.min_regions": 20, "damon.max_regions": 40}
    slow, fast = (run("damon", GUPS, usual | {"damon.sample_ms": ms}) for ms in (1000, 250))
    for result, accesses in ((slow, 4000), (fast, 1000)):
        metrics = result["metrics"]
        assert metrics["sampler_interrupts"] == pytest.approx(metrics["accesses"] / accesses, abs=1)
        assert 10 < result["driver"]["damon_checks"] / metrics["sampler_interrupts"] <= 40
        assert metrics["rounds"] == pytest.approx(1 + metrics["sampler_interrupts"] / 20, abs=1)
    each = [r["metrics"]["scan_instructions"] / r["driver"]["damon_checks"] for r in (slow, fast)]
    assert each[0] == pytest.approx(each[1], rel=0.2)


def test_damon_demotes_what_has_gone_cold_when_the_budget_is_spent(run):
    phases = "phases:size=16MiB,hot=4MiB,reads=600k,phases=2"
    settings = {"os.budget": "4MiB", "pcc.interval": 120_000, "damon.cold_ms": 20_000}
    result = run("damon", phases, settings, machine="haswell-scaled")
    array = result["processes"][0]["arrays"]["array"]["address"]
    last = {int(event["address"], 16) - array for event in events(result, "promote")[-2:]}
    assert last == {8 * MIB, 10 * MIB}
    assert {event["detail"] for event in events(result, "demote")} == {"cold"}
    assert result["metrics"]["peak_huge_bytes"] == 4 * MIB


def test_any_policy_can_take_its_walks_from_samples_on_several_cores(run):
    settings = {"tracker.sampler": "pebs", "machine.cores": 2, "os.budget": "8MiB"}
    result = run("pcc-reservation", f"{GUPS},threads=2", settings | {"pcc.interval": 50_000})
    assert result["driver"]["promotions_in_place"] == 4
    assert min(core["samples"] for core in result["cores"]) > 0
    assert all(event["value"] == "0" for event in events(result, "dump"))


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("policy", TUNED)
def test_a_rival_goes_on_working_across_a_handoff(run, policy):
    settings = IDLE | TUNED[policy] | {"pebs.period": 20, "pebs.buffer": 50, "cpu": "timing"}
    gups = "gups:size=16MiB,updates=100k"
    whole, sampled = (
        run(policy, gups, settings | way, engine="gem5")["metrics"]
        for way in ({"gem5.load": "qemu"}, SAMPLED)
    )
    assert sampled["sampler_interrupts"] == pytest.approx(whole["sampler_interrupts"], rel=0.05)
    assert sampled["cycles"] == pytest.approx(whole["cycles"], rel=0.1)


@pytest.mark.parametrize(
    ("policy", "settings", "message"),
    [
        ("pebs", {"pebs.period": 9, "pebs.buffer": 100}, "every 900 misses.*raise pebs.period"),
        ("ibs", {"ibs.period": 9999}, "every 9,999 instructions.*raise ibs.period"),
        ("pcc-adaptive", {"tracker.sampler": "ibs", "ibs.period": 1}, "would flood"),
        ("damon", {"damon.sample_ms": 4}, "every 800 accesses.*raise damon.sample_ms"),
        ("damon", {"pcc.clock": "time", "pcc.interval": 1_000_000}, "10,000 ns apart"),
        ("damon", {"damon.min_regions": 2000}, "damon.min_regions.*damon.max_regions"),
    ],
)
def test_a_flood_of_interrupts_and_other_bad_settings_are_refused(policy, settings, message):
    with pytest.raises(PccsimError, match=message):
        resolve(policy=policy, workload=[GUPS], settings=settings)
