"""Runs a program that checks its own bytes under every pair of features, and checks the metrics."""

import itertools
import random

import pytest
from support import MIB, built_with_helpers

from pccsim.config.policies import POLICIES
from pccsim.support.paths import SOURCES

SEED = 1
QUICK_ROWS = 3
PLUGIN = SOURCES / "model/prefetchers/distance.cc"


def values_of(setting, *values):
    """None leaves the setting at its default."""
    return {str(value): {} if value is None else {setting: value} for value in values}


# Each factor's levels, with the settings that each stands for.
FACTORS = {
    "policy": {name: {} for name in POLICIES},
    "fault": values_of("os.fault", None, "base", "huge", "reserve"),
    "allocator": values_of("os.allocator", "stock", "illuminator"),
    "prudence": values_of("os.prudence", False, True),
    "sockets": {str(n): {"machine.sockets": n, "machine.cores": max(n, 2)} for n in (1, 2, 4)},
    "tables": values_of("os.page_tables", "first-touch", "interleave", "migrate", "replicate"),
    "host": {
        "native": {},
        **{p: {"vm.enabled": True, "vm.host_pages": p} for p in ("4K", "2M", "1G", "scan", "pcc")},
    },
    "host_sockets": values_of("vm.sockets", None, "hypercall", "discover"),
    "host_tables": values_of("vm.host_tables", None, "migrate", "replicate"),
    "hypercall": values_of("vm.hypercall", None, True),
    "host_budget": values_of("vm.budget", None, "8MiB"),
    "mmu": {
        **values_of("mmu.prefetcher", None, "sequential", "distance"),
        "file": {"mmu.file": str(PLUGIN)},
    },
    "budget": values_of("os.budget", None, "6MiB", "40%"),
    "fragmenter": {
        "None": {},
        **{
            name: {"os.fragmenter": name, "os.fragmentation": "50%", "os.margin": "64MiB"}
            for name in ("pin", "slab", "cache", "partial")
        },
    },
    "beside": {"None": {}, "gups": {}},
}
OF_THE_HOST = ("host_sockets", "host_tables", "hypercall", "host_budget")


def allowed(row):
    """Whether pccsim accepts these levels together. The row may lack some factors."""

    def is_set(factor):
        return row.get(factor, "None") != "None"

    policy = POLICIES[row.get("policy", "base")]
    faults = policy.faults.split() if policy.obeys("os.fault") else ()
    return not (
        (is_set("fault") and faults and row["fault"] not in faults)
        or (row.get("host") == "native" and any(map(is_set, OF_THE_HOST)))
        or (is_set("host_sockets") and row.get("tables") in ("interleave", "migrate"))
    )


def pairs_in(row):
    return set(itertools.combinations(sorted(row.items()), 2))


def every_pair():
    levels = sorted((factor, level) for factor in FACTORS for level in FACTORS[factor])
    return {(a, b) for a, b in itertools.combinations(levels, 2) if allowed(dict([a, b]))} - {
        (a, b) for a, b in itertools.combinations(levels, 2) if a[0] == b[0]
    }


def covering_rows():
    """Each row starts from a missing pair, and each further level adds the most missing ones."""
    chance, missing, rows = random.Random(SEED), every_pair(), []
    while missing:
        ordered = sorted(missing)
        # Pairs with a policy are the most, and so decide how many rows there are.
        row = dict(chance.choice([p for p in ordered if "policy" in dict(p)] or ordered))
        for factor in chance.sample(list(FACTORS), len(FACTORS)):
            if factor in row:
                continue
            levels = [(factor, v) for v in FACTORS[factor] if allowed(row | {factor: v})]
            chance.shuffle(levels)
            row[factor] = max(
                levels,
                key=lambda new: sum((min(new, o), max(new, o)) in missing for o in row.items()),
            )[1]
        missing -= pairs_in(row)
        rows.append({factor: row[factor] for factor in FACTORS})
    return rows


def is_cheap(row):
    """Whether it needs no ageing, no base run and no compiler."""
    slow = row["fragmenter"] != "None" or row["budget"].endswith("%") or row["mmu"] == "file"
    return not (slow or POLICIES[row["policy"]].list)


ROWS = covering_rows()
QUICK = [row for row in ROWS if is_cheap(row)][:QUICK_ROWS]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return built_with_helpers("mixed", tmp_path_factory.mktemp("built"))


def test_the_rows_hold_every_pair():
    assert all(map(allowed, ROWS))
    assert set().union(*map(pairs_in, ROWS)) == every_pair()
    assert len(QUICK) == QUICK_ROWS


def check_budget(row, metrics):
    policy = POLICIES[row["policy"]]
    assert metrics["mean_huge_bytes"] <= metrics["peak_huge_bytes"] >= metrics["huge_bytes"]
    if row["policy"] == "base":
        assert metrics["peak_huge_bytes"] == metrics["promotions"] == 0
    if row["policy"] in ("ideal", "hugetlb"):
        assert metrics["huge_bytes"] >= 4 * MIB
    if policy.obeys("os.budget") and row["budget"] != "None":
        footprint = metrics.get("base_footprint_bytes") or metrics["footprint_bytes"]
        budget = metrics["budget_bytes"]
        assert budget == pytest.approx(
            6 * MIB if row["budget"] == "6MiB" else 0.4 * footprint, 0.02
        )
        assert metrics["peak_huge_bytes"] <= budget
        assert metrics["huge_bytes"] + metrics["mthp_bytes"] <= budget
    if row["host_budget"] != "None":
        assert metrics["host_huge_bytes"] <= 8 * MIB


def check_memory(result):
    for each in (result["metrics"], *result["processes"]):
        assert each["huge_bytes"] <= each["resident_bytes"] <= each["peak_resident_bytes"]
    program = result["processes"][0]
    # It uses a little over 20MiB of the 24MiB that it maps, and its code and stacks come on top.
    # By the end, a split may have given back pages that hold only zeros.
    assert program["peak_resident_bytes"] >= 20 * MIB
    assert 16 * MIB <= program["resident_bytes"] <= 36 * MIB
    # The arrays' figures come from Linux's smaps, and not from the driver.
    assert sum(array["huge_bytes"] for array in program["arrays"].values()) <= program["huge_bytes"]


def check_sums(result):
    metrics = result["metrics"]
    for name in ("instructions", "accesses", "l1_misses", "walks"):
        assert sum(core[name] for core in result["cores"]) == metrics[name], name
        # The rest is init's, which may run on another core, or as one of two workloads ends.
        rest = metrics[name] - sum(each[name] for each in result["processes"])
        assert 0 <= rest <= 2000, name
    for name in ("promotions", "demotions"):
        assert sum(each[name] for each in result["processes"]) == metrics[name], name
    peaks = [each["peak_huge_bytes"] for each in result["processes"]]
    assert max(peaks) <= metrics["peak_huge_bytes"] <= sum(peaks)
    assert metrics["walks"] <= metrics["l1_misses"] <= metrics["accesses"]


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id="-".join(row.values()), marks=[pytest.mark.long] * (row not in QUICK))
        for row in ROWS
    ],
)
def test_features_in_pairs(run, mixed, row):
    seed = ROWS.index(row)
    settings = {"machine.memory": "512MiB", "pcc.interval": 30_000, "seed": seed}
    for factor, level in row.items():
        settings |= FACTORS[factor][level]
    if row["host"] != "native":
        settings["vm.interval"] = 30_000
    beside = ["gups:size=8MiB,updates=20k"] * (row["beside"] == "gups")
    workloads = ["program:region=markers", *beside]
    result = run(row["policy"], [mixed, str(seed)], settings, workload=workloads)
    assert result["stdout"].count("answer: right") == len(workloads)
    check_budget(row, result["metrics"])
    check_memory(result)
    check_sums(result)
