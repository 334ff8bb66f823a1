"""Transparent 1GB pages: Trident, and promotion by the 1GB PCC."""

import re
import subprocess

import pytest
from support import events, statistic, warned

from pccsim.guest.blocks import Block, MemoryMap
from pccsim.guest.report import Reading
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

GIB = 1 << 30
MARKED = ["program:region=markers"]
# None leaves the size of the guest to pccsim.
DEFAULT_MEMORY = {"machine.memory": None}
CAUSES = ("fork", "unmap", "protect", "remap", "split", "advice", "migration")


@pytest.fixture(scope="module")
def gigabytes(tmp_path_factory):
    program = tmp_path_factory.mktemp("built") / "gigabytes"
    flags = ["-O2", "-static", f"-I{SOURCES}/disk-images/include", "-o", program]
    subprocess.run(["gcc", *flags, SOURCES / "tests/programs/gigabytes.c"], check=True)
    return str(program)


def gups(run, policy, size, settings=(), **choices):
    settings = {**DEFAULT_MEMORY, **dict(settings)}
    what = f"gups:size={size},updates=200k"
    return run(policy, what, settings, machine="haswell-scaled", **choices)


@pytest.mark.long
def test_trident_removes_the_walks_that_huge_pages_leave(run, engine):
    loaded = {"gem5.load": "qemu", "gem5.check_hits": True} if engine == "gem5" else {}
    # To check its answer, gups reads its whole table, which would take gem5 twenty minutes.
    what = "gather:size=2GiB,reads=200k" if engine == "gem5" else "gups:size=2GiB,updates=200k"
    thp, trident = (
        run(name, what, DEFAULT_MEMORY | loaded, machine="haswell-scaled", engine=engine)
        for name in ("thp", "trident")
    )
    assert "answer: right" in trident["stdout"]
    # The TLBs reach about 128MiB of the 2GiB with huge pages.
    assert thp["metrics"]["walks"] == pytest.approx(0.94 * 200_000, rel=0.04)
    assert trident["metrics"]["walks"] < 0.05 * thp["metrics"]["walks"]
    assert trident["metrics"]["giant_bytes"] == trident["metrics"]["huge_bytes"] == 2 * GIB
    assert (trident["metrics"]["giant_faults"], thp["metrics"]["giant_bytes"]) == (2, 0)
    if engine == "gem5":
        assert statistic(trident, "checkedHits") > 200_000


def stress(run, rounds, settings):
    # With two nodes, a page can be made to migrate.
    machine = {"machine.cores": 2, "machine.sockets": 2, "machine.memory": "6GiB"}
    quick = {"pcc.interval": 300_000, "qemu.model_kernel": False, "trident.prezero": 0}
    result = run("trident", ["pccsim:giant_stress", str(rounds)], machine | quick | settings)
    assert "answer: right" in result["stdout"]
    for cause in CAUSES:
        assert result["driver"][f"giant_demotions_{cause}"] >= rounds
    metrics = result["metrics"]
    assert metrics["giant_faults"] + metrics["giant_promotions"] == metrics["giant_demotions"]
    assert len(events(result, "demote_1g")) == metrics["giant_demotions"]
    return result, int(re.search(r"not returned: (-?\d+)", result["stdout"])[1])


def test_a_1gb_page_survives_each_event(run):
    result, leaked = stress(run, 1, {})
    assert leaked < 1024
    # Only the parts that an event disturbed are copied to promote the region again.
    assert result["metrics"]["giant_promotions"] == result["driver"]["giant_promotions_in_place"]
    assert result["metrics"]["copied_bytes"] < GIB // 4


@pytest.mark.long
@pytest.mark.parametrize("debug", [False, True])
def test_an_exchange_of_frames_loses_no_write(run, debug):
    settings = {"vm.enabled": True, "vm.exchange": 512, "kernel.debug": debug}
    result, leaked = stress(run, 2, settings | {"trident.faults": False})
    assert leaked < 1024
    assert result["metrics"]["host_exchanges"] >= 512


@pytest.mark.long
def test_long_stress_on_the_debug_kernel(run):
    result, leaked = stress(run, 101, {"kernel.debug": True})
    assert result["metrics"]["giant_promotions"] >= 1000
    assert leaked < 1024


ONE_GIGABYTE = {"machine.memory": "5GiB", "os.fault": "huge", "pcc.interval": "1M"}


@pytest.mark.long
@pytest.mark.parametrize("order", ["hot-first", "hot-last"])
def test_the_pcc_chooses_the_hot_gigabyte_and_trident_the_first(run, gigabytes, order):
    def first_promoted(policy, settings):
        settings = ONE_GIGABYTE | {"os.start": "region"} | settings
        result = run(
            policy, [gigabytes, order], settings, workload=MARKED, machine="haswell-scaled"
        )
        (promoted,) = events(result, "promote_1g")
        return promoted["address"], result["stdout"].split()[1]

    chosen, hot = first_promoted("pcc", {"os.giant_pages": True, "os.giant_policy": 1})
    assert chosen == hot
    assert first_promoted("trident", {"trident.faults": False})[0] == hex(1 << 44)


@pytest.mark.long
def test_smart_compaction_empties_the_emptiest_gigabyte(run, gigabytes):
    def copied(kind):
        settings = {"machine.memory": "8GiB", "trident.faults": False, "trident.compaction": kind}
        settings |= {"pcc.interval": 30_000, "os.start": "region"}
        metrics = run("trident", [gigabytes, "uneven"], settings, workload=MARKED)["metrics"]
        assert metrics["giant_bytes"] == GIB
        return metrics["giant_compaction_bytes"] / GIB

    assert copied("linear") == pytest.approx(0.9, abs=0.02)
    assert copied("smart") == pytest.approx(0.1, abs=0.02)


@pytest.mark.long
def test_the_budget_counts_a_1gb_page(run):
    metrics = gups(run, "trident", "2GiB", {"os.budget": "1100MiB"})["metrics"]
    assert (metrics["giant_bytes"], metrics["huge_bytes"]) == (GIB, 1100 << 20)


def test_a_program_with_no_aligned_gigabyte_gets_huge_pages_and_a_warning(run):
    result = gups(run, "trident", "16MiB")
    assert result["metrics"]["huge_bytes"] == 16 << 20
    assert "no private mapping of the program covers an aligned 1GB" in warned(
        result, "no-giant-pages"
    )


def test_a_guest_with_no_usable_gigabyte_is_told_what_would_do(run):
    result = run("trident", "sparse:size=1GiB,pages=1,reads=1k", {"os.budget": "8MiB"})
    assert (result["metrics"]["usable_gigabytes"], result["metrics"]["huge_bytes"]) == (0, 8 << 20)
    assert "a page that cannot move; machine.memory=5GiB would do" in warned(
        result, "no-giant-pages"
    )


def test_a_usable_gigabyte_is_whole_and_on_one_node():
    def usable(**changes):
        free = [Block(n, 0, "Movable", 512, 0, 0, 0, 0, 0, 0, 1) for n in range(100, 1100)]
        free[500] = free[500]._replace(**changes)
        return MemoryMap(free).usable_gigabytes

    assert usable(anonymous=3) == 1
    assert usable(unmovable=1) == usable(node=1) == 0


def test_1gb_pages_are_refused_with_reservations():
    with pytest.raises(PccsimError, match=r"os\.giant_pages cannot work with os\.fault=reserve"):
        resolve(policy="pcc", settings={"os.giant_pages": True, "os.fault": "reserve"})


@pytest.mark.long
def test_the_pool_is_given_up_when_memory_is_short(run):
    two = " ".join(["gups:size=1000MiB,updates=1k"] * 2)
    result = run("trident", two, {"machine.memory": "2560MiB"})
    assert Reading(result["out"], "start").driver("stats/gigabytes_prezeroed") == 1
    assert result["metrics"]["resident_bytes"] > 2000 << 20
