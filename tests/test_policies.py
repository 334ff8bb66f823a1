import errno

import pytest
from support import MIB, TWO_SOCKETS, events, findings, removed

from pccsim.guest.script import DRIVER

QUICK = {"pcc.interval": 30_000}
GUPS = "gups:size=16MiB,updates=200k"
# The first walks all the time; the second, once a page.
PAIR = "gups:size=32MiB,updates=1500k,cores=0 stream:size=32MiB,passes=1,cores=1"
PAIR_SETTINGS = {
    "machine.cores": 2,
    "os.budget": "16MiB",
    "os.regions_to_promote": 2,
    "pcc.interval": 600_000,
}


def test_under_fragmentation_pcc_beats_thp(run, slow_engine):
    settings = {"os.fragmentation": "90%", "pcc.interval": 375_000}
    thp, pcc = (
        run(policy, "bfs:graph=kron:18", settings, engine=slow_engine, machine="haswell-scaled")
        for policy in ("thp", "pcc")
    )
    assert 0 < thp["metrics"]["huge_bytes"] < thp["metrics"]["footprint_bytes"] / 4
    assert pcc["metrics"]["walks"] <= thp["metrics"]["walks"] / 2
    assert pcc["metrics"]["pinned_blocks"] == thp["metrics"]["pinned_blocks"] > 0
    assert pcc["metrics"]["free_blocks_at_start"] > 0


def test_a_failed_allocation_leaves_the_region_as_it_was(run):
    result = run("pcc", GUPS, {**QUICK, "os.fragmentation": "100%"})
    assert result["driver"]["refused_memory"] > 0
    assert result["metrics"]["huge_bytes"] == 2 * MIB * result["metrics"]["promotions"] < 16 * MIB
    assert "answer: right" in result["stdout"]


@pytest.mark.parametrize("policy", ["thp", "ingens", "hawkeye", "hawkeye-pmu", "pcc-adaptive"])
def test_every_policy_fills_its_budget_and_no_more(run, slow_engine, policy):
    settings = {**QUICK, "os.budget": "40%"}
    if policy == "pcc-adaptive":
        settings |= {"adaptive.ticks": 30, "adaptive.payback_walks": 5000}
    metrics = run(policy, GUPS, settings, engine=slow_engine)["metrics"]
    assert metrics["huge_bytes"] == 6 * MIB
    assert (metrics["scan_instructions"] > 0) == (policy != "thp")


def test_hawkeye_promotes_at_its_set_rate(run):
    for rate in (2, 128):
        result = run("hawkeye", GUPS, {**QUICK, "hawkeye.regions": rate})
        rounds = [event["round"] for event in events(result, "promote")]
        assert rounds.count(rounds[0]) == min(rate, 8)


@pytest.mark.parametrize(
    ("setting", "shares"),
    [
        ({"os.promotion_policy": 0}, [4, 4]),
        ({"os.promotion_policy": 1}, [8, 0]),
    ],
    ids=["round-robin", "highest-frequency"],
)
def test_two_processes_share_the_budget(run, slow_engine, setting, shares):
    result = run("pcc", PAIR, {**PAIR_SETTINGS, **setting}, engine=slow_engine)
    assert [process["promotions"] for process in result["processes"]] == shares
    assert result["processes"][0]["walks"] > 10 * result["processes"][1]["walks"] > 0


def test_bias_serves_the_named_process_first(run, slow_engine):
    result = run("pcc", PAIR, {**PAIR_SETTINGS, "os.promotion_bias_process": 1}, engine=slow_engine)
    other, named = result["processes"]
    order = [(int(e["round"]), int(e["id"]) != named["pid"]) for e in events(result, "promote")]
    assert order == sorted(order)
    # Without the bias it gets none. How many it gets depends on how far it streams in each round.
    assert named["promotions"] + other["promotions"] == 8
    assert min(named["promotions"], other["promotions"]) >= 2
    best = max(int(e["value"]) for e in events(result, "promote") if int(e["id"]) == named["pid"])
    assert all(
        int(e["value"]) > best for e in events(result, "promote") if int(e["id"]) != named["pid"]
    )


def phase_walks(result):
    walks = [mark["walks"] for mark in result["marks"]]
    return [{"walks": end - start} for start, end in zip(walks[::2], walks[1::2], strict=True)]


def test_adaptive_follows_a_moving_hot_set(run, slow_engine):
    phases = "phases:size=32MiB,hot=4MiB,reads=1M,phases=4"
    settings = {"os.budget": "4MiB", "pcc.interval": 40_000}
    base, adaptive, ideal = (
        run(policy, phases, settings, engine=slow_engine, machine="haswell-scaled")
        for policy in ("base", "pcc-adaptive", "ideal")
    )
    shares = list(map(removed, *map(phase_walks, (base, adaptive, ideal))))
    assert len(shares) == 4
    assert min(shares) >= 0.7
    assert (adaptive["metrics"]["promotions"], adaptive["metrics"]["demotions"]) == (8, 6)
    assert adaptive["driver"]["blocks_vacated"] == 0  # only the budget was short


def test_adaptive_frees_a_cold_pages_block_when_memory_is_short(run):
    phases = "phases:size=32MiB,hot=8MiB,reads=1M,phases=4"
    settings = {"os.fragmentation": "90%", "pcc.interval": 40_000}
    result = run("pcc-adaptive", phases, settings, machine="haswell-scaled")
    assert result["driver"]["blocks_vacated"] == result["metrics"]["demotions"] > 0


def test_adaptive_scans_nothing_while_there_is_no_huge_page(run):
    metrics = run("pcc-adaptive", "stream:size=16MiB", QUICK)["metrics"]
    assert metrics["dumps"] > 12
    assert (metrics["promotions"], metrics["scan_instructions"]) == (0, 0)


def test_on_a_sparse_heap_thp_bloats_and_ingens_does_not(run, slow_engine):
    base, thp, ingens = (
        run(policy, "sparse:size=64MiB,reads=200k", QUICK, engine=slow_engine)["metrics"]
        for policy in ("base", "thp", "ingens")
    )
    assert thp["resident_bytes"] > 5 * base["resident_bytes"]
    assert ingens["resident_bytes"] <= 1.1 * base["resident_bytes"]
    assert ingens["huge_bytes"] == 8 * MIB


def test_hawkeye_recovers_bloat_and_prezeroes(run):
    settings = {**QUICK, "os.fault": "huge", "os.start": "process"}
    sparse = "sparse:size=216MiB,reads=2M"
    bloated = run("hawkeye", sparse, settings)["metrics"]
    trimmed = run("hawkeye", sparse, {**settings, "hawkeye.bloat_pages": 256})["metrics"]
    assert trimmed["resident_bytes"] < 0.85 * bloated["resident_bytes"]
    phases = "phases:size=32MiB,hot=4MiB,reads=1k"
    assert run("hawkeye", phases, {**settings, "hawkeye.prezero": 2})["driver"]["faults_prezeroed"]


def test_demotion_frees_a_block_for_a_better_candidate(run):
    # With so few 2MB entries, huge pages still walk, as the paper's rule needs.
    tiny = {"machine.tlb.l1d_2m.entries": 4, "machine.tlb.l2.sizes": "4K", **QUICK}
    for demotion in (False, True):
        settings = {**tiny, "os.budget": "20MiB", "os.demotion": demotion}
        result = run("pcc", "gups:size=32MiB,updates=200k", settings)
        assert (result["metrics"]["demotions"] > 0) == demotion
        assert result["metrics"]["huge_bytes"] == 20 * MIB
    assert result["driver"]["blocks_vacated"] > 0


@pytest.mark.parametrize("rule", [0, 1])
@pytest.mark.long
def test_1gb_advice_is_borne_out_by_1gb_pages(run, rule):
    gups = "gups:size=1016MiB,updates=1M"
    settings = {"machine.memory": "auto", "machine.tlb.l2.entries": 64, "pcc.interval": 100_000}
    pcc = run("pcc", gups, {**settings, "os.giant_policy": rule})
    huge, giant = (run("hugetlb", gups, {**settings, "hugetlb.size": s}) for s in ("2M", "1G"))
    table = pcc["processes"][0]["arrays"]["table"]["address"]
    assert {int(event["address"], 16) for event in events(pcc, "advise")} == {table}
    assert giant["metrics"]["walks"] < huge["metrics"]["walks"] / 1000
    assert giant["metrics"]["walks_1g"] > 0


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        # Each is the region's huge kilobytes, and its node.
        ("plain", [(2048, 0), (2048, 1), (2048, 1), (0, 0), (0, 0)]),
        ("disable", [(0, 0), (0, 1), (0, 1), (0, 0), (0, 0)]),
        ("cpuset", [(2048, 1), (2048, 1), (2048, 1), (2048, 1), (0, 1)]),
    ],
)
def test_promotion_respects_nodes_and_opt_outs(run, slow_engine, how, expected):
    result = run(
        "pcc",
        ["pccsim:placement", how, "300000"],
        {**QUICK, **TWO_SOCKETS},
        engine=slow_engine,
        workload=["program:region=markers"],
    )
    found = findings(result)
    assert [found[n] for n in ("local", "remote", "bound", "misplaced", "nohugepage")] == expected


def test_a_pool_of_one_1gb_page_goes_to_the_workload(run):
    settings = {"hugetlb.size": "1G", "machine.memory": "auto"}
    metrics = run("hugetlb", "gups:size=16MiB,updates=1k", settings)["metrics"]
    assert metrics["huge_bytes"] == 1024 * MIB


def test_a_bad_sysfs_value_changes_nothing(run):
    attempts = [
        ("promotion_policy", "2", "1"),
        ("regions_to_promote", "-1", "128"),
        ("regions_to_promote", "12x", "128"),
        ("budget_ppm", "1000001", "1000000"),
        ("promotion_core", "1", "0"),
        ("promotion_bias_process", "1 two", ""),
        ("enabled", "yes", "1"),
        ("fragment", "4096 2000000 0", ""),
    ]
    words = [word for name, value, _ in attempts for word in (DRIVER + name, value)]
    lines = run("pcc", ["pccsim:misbehave", "write", *words])["stdout"].splitlines()
    assert lines[:-1] == [f"{errno.EINVAL} {kept}" for _, _, kept in attempts]


@pytest.mark.gem5
@pytest.mark.long
def test_an_idle_pcc_costs_under_one_percent(run):
    settings = {"cpu": "timing", "os.budget": "0", "pcc.interval": 1_000_000}
    base, pcc = (
        run(policy, "gups:size=16MiB,updates=2M", settings, engine="gem5")["metrics"]
        for policy in ("base", "pcc")
    )
    assert pcc["dumps"] >= 3
    assert pcc["cycles"] < 1.01 * base["cycles"]
