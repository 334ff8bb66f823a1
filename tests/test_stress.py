"""Promotions and demotions against everything else that changes page tables."""

import re

import pytest
from support import TWO_SOCKETS, statistic

from pccsim.guest.report import Reading
from pccsim.guest.script import DRIVER, write

MARKED = ["program:region=markers"]
COPYING = ("replicate", "migrate")
COALESCING = {"machine.tlb.l1d_4k.coalesce": 4, "machine.tlb.l2.coalesce": 4}
EXTENDED = {
    "sequential": {"mmu.prefetcher": "sequential"},
    "distance": {"mmu.prefetcher": "distance", "os.page_tables": "replicate"},
    "coalescing": {**COALESCING, "machine.tlb.l2.replacement": "plru"},
    "nested": {"vm.enabled": True, "vm.host_pages": "pcc", "vm.interval": 3000, "vm.regions": 1},
    "nested-coalescing": {**COALESCING, "vm.enabled": True, "vm.contiguous": True},
}


def stress(run, steps, pause_us, settings, policy="churn"):
    """The run fails on any kernel warning, and the program on any changed byte."""

    def edit(job):
        # Each core keeps back a part of every count until it is asked.
        settle = [
            ["write", f"/proc/sys/vm/{name}", "1"] for name in ("compact_memory", "stat_refresh")
        ]
        job.load[:0] = [*settle, ["snapshot", "before", "/proc/vmstat"]]
        job.load[:0] = [write(DRIVER + "check_tables", 1), write(DRIVER + "table_period_ms", 0)]
        # Its own children are killed on purpose.
        job.load.remove(["write", "/proc/sys/vm/panic_on_oom", "2"])
        job.end.append(["write", DRIVER + "check_free_lists", "1"])
        job.finish += [*settle, ["snapshot", "after", "/proc/vmstat"]]

    result = run(
        policy,
        ["pccsim:stress", str(steps), "8", "60", str(settings.get("seed", 1)), str(pause_us)],
        {**TWO_SOCKETS, "pcc.interval": 12_000, "qemu.model_kernel": False, **settings},
        workload=MARKED,
        edit=edit,
    )
    assert "answer: right" in result["stdout"]
    assert "Out of memory: Killed" in (result["out"] / "console.log").read_text()
    before, after = (Reading(result["out"], n).pairs("/proc/vmstat") for n in ("before", "after"))
    assert after["nr_anon_transparent_hugepages"] == 0
    # Init itself grows by a few pages. One leaked huge page would be 512.
    assert after["nr_anon_pages"] - before["nr_anon_pages"] < 16
    # An idle core may keep the root of a dead process's tables, and each socket's copy of it.
    roots = 4 * result["config"]["machine"]["sockets"] * ("os.page_tables" in settings)
    assert after["nr_page_table_pages"] - before["nr_page_table_pages"] < 16 + roots
    return result, before, after


def test_short_stress(run):
    result, before, after = stress(run, 70, 0, {})
    assert min(result["metrics"]["promotions"], result["metrics"]["demotions"]) >= 25
    assert before["nr_free_pages"] - after["nr_free_pages"] < 2048


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 22))
def test_short_stress_with_other_seeds(run, seed):
    result, _, _ = stress(run, 70, 0, {"seed": seed})
    assert min(result["metrics"]["promotions"], result["metrics"]["demotions"]) > 0


@pytest.mark.long
def test_long_stress_on_the_debug_kernel(run):
    settings = {"kernel.debug": True, "machine.memory": "384MiB", "pcc.interval": 60}
    result, _, _ = stress(run, 320, 10_000, settings)
    assert result["metrics"]["promotions"] + result["metrics"]["demotions"] >= 10_000
    console = (result["out"] / "console.log").read_text()
    assert re.search(r"# pcc: pass:[1-9]\d* fail:0 skip:0", console)
    assert "KernelAddressSanitizer initialized" in console
    assert "Lock dependency validator" in console


ALLOCATORS = {"os.allocator": "illuminator", "os.prudence": True}
OPTIONS = dict.fromkeys(("os.page_table_isolation", "os.memory_cgroup", "os.numa_balancing"), True)
NEWER = {
    "allocators": ("churn", ALLOCATORS, "hybrids_made"),
    "churn-in-place": ("churn", {"os.fault": "reserve"}, "promotions_in_place"),
    "reservation": ("reservation", {}, "reservations_broken"),
    "sync": ("quicksilver", {"quicksilver.threshold": 4, **ALLOCATORS}, "fault_promotions"),
    "async": (
        "quicksilver",
        {"quicksilver.mode": "async", "quicksilver.threshold": 2, "quicksilver.free_blocks": 1000},
        "reservations_evacuated",
    ),
    "pcc-reservation": ("pcc-reservation", {"pcc.cold_filter": False}, "promotions_in_place"),
    "pcc-adaptive": (
        "pcc-adaptive",
        {"adaptive.min_walks": 8, "adaptive.payback_walks": 16},
        "dense_guesses",
    ),
    "damon": (
        "damon",
        {"damon.sample_ms": 2500, "damon.aggregation": 4, "os.budget": "8MiB", "damon.cold_ms": 0},
        "promotions",
    ),
    "pebs": ("pebs", {"pebs.period": 5, "pebs.buffer": 200}, "promotions"),
    "ibs": ("ibs", {"ibs.period": 10_000}, "promotions"),
    "mthp": ("mthp", {}, None),
    "options": ("churn", OPTIONS, "demotions"),
}


@pytest.mark.parametrize(
    ("name", "debug"),
    [
        ("sync", False),
        ("options", False),
        *(pytest.param(name, True, marks=pytest.mark.long) for name in NEWER),
    ],
)
def test_stress_of_faults_and_allocators(run, name, debug):
    policy, settings, counter = NEWER[name]
    larger = {"kernel.debug": True, "machine.memory": "384MiB"} if debug else {}
    result, _, _ = stress(run, 70, 0, settings | larger, policy)
    assert result["driver"][counter] if counter else result["metrics"]["mthp_faults"]


@pytest.mark.parametrize(
    ("placement", "debug"),
    [("replicate", False), *(pytest.param(p, True, marks=pytest.mark.long) for p in COPYING)],
)
def test_stress_of_copies_of_page_tables(run, placement, debug):
    """The kernel warns if a copy differs from its master."""
    settings = {"machine.sockets": 4, "os.page_tables": placement, "kernel.debug": debug}
    result, _, _ = stress(
        run, 70, 0, settings | {"machine.memory": "640MiB" if debug else "512MiB"}
    )
    assert min(result["metrics"]["promotions"], result["metrics"]["demotions"]) >= 25
    assert result["driver"]["table_copies_checked"] > 1000


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("name", EXTENDED)
def test_every_tlb_hit_is_allowed_with_other_hardware(run, name):
    settings = {**TWO_SOCKETS, "cpu": "timing", "gem5.check_hits": True, "pcc.interval": 3000}
    settings |= {"gem5.load": "qemu", **EXTENDED[name]}
    what = ["pccsim:stress", "8", "2", "0", "1", "0"]
    result = run("pcc", what, settings, engine="gem5", workload=MARKED)
    assert "answer: right" in result["stdout"]
    assert statistic(result, "checkedHits") > 1_000_000


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("cpu", ["timing", "o3"])
def test_every_tlb_hit_is_one_that_x86_allows(run, cpu):
    result = run(
        "pcc",
        ["pccsim:stress", "8", "2", "0", "1", "0"],
        {**TWO_SOCKETS, "cpu": cpu, "gem5.check_hits": True, "pcc.interval": 3000},
        engine="gem5",
        workload=MARKED,
    )
    assert "answer: right" in result["stdout"]
    assert statistic(result, "checkedHits") > 1_000_000
    assert statistic(result, "staleHits") > 0
