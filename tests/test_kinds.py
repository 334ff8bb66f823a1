"""Every kind of memory and of process tree, in one small program."""

import subprocess

import pytest
from support import MIB

from pccsim.support.errors import PccsimError

UPDATES, BYTES = 300_000, 16 * MIB
# Of 4096 pages, the L2 TLB holds a quarter.
BASE_WALKS = pytest.approx(0.75 * UPDATES, rel=0.06)
OFTEN = {"pcc.interval": "30k"}
MEMORY = ["mapped", "heap", "arena", "stack", "bss", "shared", "tmpfs", "copied"]
TREES = ["child", "daemon", "leaderless"]


def kinds_of(result):
    return [warning["kind"] for warning in result["warnings"]]


@pytest.fixture(scope="module")
def answer(kinds):
    return subprocess.run([kinds, "mapped"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", MEMORY + TREES)
def test_base_and_ideal_bound_the_pcc(run, slow_engine, kinds, answer, kind):
    base, ideal, pcc = (
        run(policy, [kinds, kind], OFTEN, engine=slow_engine) for policy in ("base", "ideal", "pcc")
    )
    assert [result["stdout"] for result in (base, ideal, pcc)] == [answer] * 3
    plain, least, promoted = (result["metrics"]["walks"] for result in (base, ideal, pcc))
    assert plain == BASE_WALKS
    assert least <= 0.03 * plain
    assert least - 0.01 * plain <= promoted <= 0.3 * plain
    assert base["metrics"]["peak_huge_bytes"] == 0
    assert pcc["metrics"]["peak_huge_bytes"] >= BYTES - 4 * MIB
    copies = 2 if kind == "copied" else 1
    assert base["metrics"]["footprint_bytes"] == pytest.approx(copies * BYTES, abs=MIB)
    assert base["processes"][0]["walks"] == pytest.approx(plain, abs=100)


@pytest.mark.parametrize("policy", ["thp", "hawkeye", "ingens", "oracle"])
def test_the_other_policies_promote_shared_memory_within_the_budget(run, kinds, policy):
    result = run(policy, [kinds, "shared"], {"pcc.interval": "100k", "os.budget": "8MiB"})
    assert result["metrics"]["peak_huge_bytes"] == 8 * MIB


@pytest.mark.parametrize("policy", ["thp", "hawkeye", "ingens", "pcc"])
@pytest.mark.parametrize("kind", ["shared", "tmpfs", "sharers"])
def test_a_shared_huge_page_is_one_promotion(run, kinds, kind, policy):
    metrics = run(policy, [kinds, kind], {"pcc.interval": "10k", "os.fault": "base"})["metrics"]
    assert metrics["promotions"] * 2 * MIB == metrics["peak_huge_bytes"] >= BYTES


@pytest.mark.parametrize("policy", ["thp", "trident"])
def test_khugepaged_does_not_promote_what_a_fault_made_huge(run, kinds, policy):
    metrics = run(policy, [kinds, "shared"], {"pcc.interval": "10k"})["metrics"]
    assert metrics["peak_huge_bytes"] >= BYTES
    assert metrics["promotions"] == 0


def test_a_tree_has_one_footprint_and_one_budget(run, slow_engine, kinds):
    result = run("pcc", [kinds, "sharers"], {**OFTEN, "os.budget": "26%"}, engine=slow_engine)
    metrics = result["metrics"]
    assert metrics["footprint_bytes"] == pytest.approx(BYTES, abs=MIB)
    assert metrics["budget_bytes"] == pytest.approx(0.26 * metrics["base_footprint_bytes"], abs=1)
    assert metrics["peak_huge_bytes"] == 4 * MIB
    assert result["processes"][0]["promotions"] == metrics["promotions"] >= 2


def test_bias_covers_a_workloads_children(run, kinds):
    settings = {"pcc.interval": "300k", "machine.cores": 2, "os.budget": "8MiB"}
    workload = ["gups:size=32MiB,updates=3M,region=whole,cores=0", "program:cores=1"]
    for biased in (0, 1):
        chosen = {**settings, "os.promotion_bias_process": biased, "qemu.model_kernel": False}
        result = run("pcc", [kinds, "child"], chosen, workload=workload)
        assert result["processes"][biased]["peak_huge_bytes"] == 8 * MIB


@pytest.mark.parametrize(("policy", "most"), [("base", 0), ("pcc", 4), ("thp", 4)])
def test_a_programs_own_advice_breaks_no_bound(run, kinds, policy, most):
    result = run(policy, [kinds, "collapses"], {**OFTEN, "os.budget": "4MiB"})
    assert result["metrics"]["peak_huge_bytes"] == most * MIB


def test_opting_out_leaves_ideal_a_bound(run, kinds):
    ideal, thp = run("ideal", [kinds, "opts-out"]), run("thp", [kinds, "opts-out"], OFTEN)
    assert ideal["metrics"]["walks"] < 0.01 * UPDATES
    assert thp["metrics"]["walks"] == BASE_WALKS
    assert kinds_of(thp) == ["opted-out", "unpromotable"]


def test_huge_pages_that_were_freed_still_show(run, kinds):
    metrics = run("ideal", [kinds, "frees"])["metrics"]
    assert metrics["peak_huge_bytes"] - metrics["huge_bytes"] == BYTES
    assert metrics["mean_huge_bytes"] == pytest.approx(metrics["peak_huge_bytes"], rel=0.05)


def test_pairs_of_markers_are_summed(run, slow_engine, kinds):
    choices = {"workload": ["program:region=markers"], "engine": slow_engine}
    base, pcc = (run(policy, [kinds, "parts"], OFTEN, **choices) for policy in ("base", "pcc"))
    assert base["metrics"]["walks"] == BASE_WALKS
    assert base["stdout"].count("sum") == 4
    assert pcc["metrics"]["accesses"] == pytest.approx(base["metrics"]["accesses"], rel=0.001)
    assert pcc["metrics"]["promotions"] == 8
    assert pcc["metrics"]["dumps"] == pytest.approx(pcc["metrics"]["accesses"] / 30_000, abs=2)


@pytest.mark.gem5
@pytest.mark.long
def test_windows_fall_in_every_pair_of_markers(run, kinds):
    settings = {"cpu": "timing", "sample.enabled": True, "sample.method": "handoff"}
    settings |= {"sample.windows": 10, "sample.window": 10_000}
    result = run(
        "base", [kinds, "parts"], settings, engine="gem5", workload=["program:region=markers"]
    )
    metrics, sampling = result["metrics"], result["sampling"]
    assert metrics["walks"] == BASE_WALKS
    assert sampling["window_instructions"] == pytest.approx(100_000, rel=0.01)
    assert sampling["window_walks"] / 100_000 == pytest.approx(
        metrics["walks"] / metrics["instructions"], rel=0.1
    )
    assert result["processes"][0]["user_cycles"] == pytest.approx(metrics["user_cycles"], rel=0.01)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["greedy"], "out-of-memory", "raise machine.memory"),
        (["crowd", "1025"], "limit", "at most 1024 processes"),
        (["lingers"], "hang", "left .*kinds waiting"),
    ],
)
def test_a_tree_that_cannot_be_measured_fails(run, kinds, words, status, message):
    with pytest.raises(PccsimError, match=message) as raised:
        run("base", [kinds, *words], {"limits.idle_seconds": 6})
    assert raised.value.status == status


def test_every_process_up_to_the_limit_is_seen(run, kinds):
    result = run("pcc", [kinds, "crowd", "1024"], {"pcc.interval": "300k"})
    assert result["metrics"]["promotions"] == 8
    assert result["driver"]["processes_skipped"] == 0


@pytest.mark.parametrize(
    ("policy", "kind", "settings", "expected"),
    [
        ("pcc", "mapped", OFTEN, []),
        ("pcc", "mapped", {}, ["no-round"]),
        ("pcc", "mapped", {**OFTEN, "os.budget": "4%"}, ["small-budget"]),
        ("pcc", "mapped", {**OFTEN, "os.budget": "0"}, []),
        ("pcc", "mapped", {**OFTEN, "seed": 2, "hawkeye.regions": 3}, ["unused-setting"] * 2),
        ("base", "crashes", {}, ["process-failed"]),
    ],
)
def test_warnings(run, kinds, policy, kind, settings, expected):
    assert kinds_of(run(policy, [kinds, kind], settings)) == expected
