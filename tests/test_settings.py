"""Settings that no other test reaches, each through to its effect."""

import re

import pytest
from support import MIB, TWO_SOCKETS, events

from pccsim.guest.report import Reading
from pccsim.guest.script import THP
from pccsim.support.errors import PccsimError

GUPS = "gups:size=16MiB,updates=200k"
VM = "/proc/sys/vm/"
QUICK = {"pcc.interval": 30_000}


def read_at_end(run, names, settings, policy="base"):
    result = run(policy, GUPS, settings, edit=lambda job: job.end.append(["snapshot", "s", *names]))
    return [text.strip() for text in Reading(result["out"], "s").files.values()]


def first_round(result):
    return min(int(event["round"]) for event in events(result, "promote"))


def test_linux_gets_its_reserve_and_its_compaction(run):
    names = ["/proc/sys/vm/min_free_kbytes", "/proc/sys/vm/compaction_proactiveness"]
    settings = {"os.min_free_kbytes": 2000, "os.compaction_proactiveness": 7}
    assert read_at_end(run, names, settings) == ["2000", "7"]


@pytest.mark.parametrize(
    ("policy", "settings", "defrag", "others"),
    [
        ("thp", {}, "[madvise]", ["13107", "20"]),
        ("thp", {"os.tuning": "paper"}, "[always]", ["4096", "0"]),
        ("thp", {"os.tuning": "paper", "os.defrag": "defer"}, "[defer]", ["4096", "0"]),
        ("ideal", {"os.defrag": "never"}, "[always]", ["13107", "20"]),
    ],
)
def test_linux_is_tuned_as_stock_or_as_for_the_paper(run, policy, settings, defrag, others):
    names = [
        THP + "defrag",
        *(VM + name for name in ("min_free_kbytes", "compaction_proactiveness")),
    ]
    found = read_at_end(run, names, settings, policy)
    assert defrag in found[0]
    assert found[1:] == others


@pytest.mark.parametrize(
    "settings", [{"machine.memory": "1GiB"}, TWO_SOCKETS | {"machine.memory": "4GiB"}]
)
def test_the_stock_reserve_is_what_thp_would_set(run, settings):
    def edit(job):
        read = ["snapshot", "own", VM + "min_free_kbytes"]
        job.load.insert(job.load.index(["write", THP + "enabled", "always"]) + 1, read)
        job.end.append(["snapshot", "ours", VM + "min_free_kbytes"])

    out = run("thp", "gups:size=2MiB,updates=1k", settings, edit=edit)["out"]
    assert Reading(out, "own").files == Reading(out, "ours").files != {}


def test_init_on_alloc_clears_a_huge_page_twice(run):
    program = "gups:size=16MiB,updates=1k,region=whole"
    plain, cleared = (
        run("thp", program, {"os.init_on_alloc": on})["metrics"] for on in (False, True)
    )
    added = cleared["kernel_string_accesses"] - plain["kernel_string_accesses"]
    assert added == pytest.approx(16 * 2**20 / 64, rel=0.05)


@pytest.mark.parametrize(
    ("mode", "nodes", "pages"),
    [("interleave", "0-1", {"N0=2048", "N1=2048"}), ("preferred", "1", {"N1=4096"})],
)
def test_memory_modes(run, mode, nodes, pages):
    settings = {**TWO_SOCKETS, "os.cpu_bind": 0, "os.mem_bind": nodes, "os.mem_mode": mode}
    (maps,) = read_at_end(run, ["numa_maps"], settings)
    (table,) = [line for line in maps.splitlines() if " anon=4096 " in line]
    assert set(re.findall(r"N\d=\d+", table)) == pages


def test_interleaved_memory_stays_interleaved_when_it_is_promoted(run):
    settings = {**TWO_SOCKETS, **QUICK, "os.mem_bind": "0-1", "os.mem_mode": "interleave"}
    (maps,) = read_at_end(run, ["numa_maps"], settings, "pcc")
    (table,) = [line for line in maps.splitlines() if " anon=4096 " in line]
    assert set(re.findall(r"N\d=\d+", table)) == {"N0=2048", "N1=2048"}


def test_kcompactds_work_is_charged_to_a_running_policy(run):
    """Setting the proactiveness wakes kcompactd, which finds memory as fragmented as can be."""
    command = ["sh", "-c", "echo 100 > /proc/sys/vm/compaction_proactiveness; sleep 0.01"]
    settings = {"os.fragmentation": "100%", "os.budget": "0%", "pcc.interval": "1G"}
    base, pcc = (run(policy, command, settings)["metrics"] for policy in ("base", "pcc"))
    assert base["policy_instructions"] == pcc["rounds"] == 0
    moved = base["kernel_instructions"] - pcc["kernel_instructions"]
    assert pcc["policy_instructions"] == pytest.approx(moved, rel=0.2)
    assert moved > 100_000


@pytest.mark.parametrize("core", [0, 1])
def test_the_chosen_core_promotes(run, core):
    result = run("pcc", GUPS, {**QUICK, "machine.cores": 3, "os.promotion_core": core})
    spent = [each["policy_instructions"] for each in result["cores"]]
    assert spent[core] > 0.95 * sum(spent) > 0


def test_adaptive_waits_for_its_rounds_and_its_walks(run):
    eager = {**QUICK, "os.fault": "base", "adaptive.payback_walks": 0, "adaptive.ticks": 30}
    soon, late = (run("pcc-adaptive", GUPS, {**eager, "adaptive.persistence": n}) for n in (2, 5))
    assert first_round(late) - first_round(soon) == 3
    never = run("pcc-adaptive", GUPS, {**eager, "adaptive.min_walks": 30_000})
    assert never["metrics"]["promotions"] == 0


def test_adaptive_promotes_only_what_has_paid_for_its_copy(run):
    """Each of the 8 regions makes about 19,000 walks in the whole run."""
    copying = {"pcc.interval": 200_000, "os.fault": "base"}
    cheap, dear = (
        run("pcc-adaptive", GUPS, {**copying, "adaptive.payback_walks": n})["metrics"]
        for n in (10_000, 25_000)
    )
    assert (cheap["promotions"], dear["promotions"]) == (8, 0)
    assert cheap["walks"] == pytest.approx(8 * 10_000, rel=0.3)


def test_ingens_promotes_what_is_full_enough(run):
    sparse = "sparse:size=64MiB,pages=128,reads=200k"
    low, high = (
        run("ingens", sparse, {**QUICK, "ingens.utilisation": share})["metrics"]["huge_bytes"]
        for share in (24, 26)
    )
    assert (low, high) == (64 * MIB, 8 * MIB)


def test_1gb_advice_waits_for_its_walks(run):
    settings = {"machine.memory": "auto", "machine.tlb.l2.entries": 64, "pcc.interval": 100_000}
    settings["os.giant_min_walks"] = 100_001
    assert not events(run("pcc", "gups:size=1016MiB,updates=300k", settings), "advise")


def test_the_cold_filter_drops_each_regions_first_walk(run):
    phases, settings = "phases:size=32MiB,hot=4MiB,reads=1k", {"os.budget": "0MiB"}
    on, off = (run("pcc", phases, {**settings, "pcc.cold_filter": f}) for f in (True, False))
    assert 16 <= on["tracker"]["filtered"] < 32
    assert off["tracker"]["filtered"] == 0


@pytest.mark.parametrize(("name", "value"), [("limits.seconds", 1), ("limits.stall", "1M")])
def test_limits_stop_a_run(run, name, value):
    # One system call faults the whole table in, which takes QEMU many seconds.
    with pytest.raises(PccsimError, match=name) as caught:
        run("base", "gups:size=4GiB,updates=1k", {"machine.memory": "auto", name: value})
    assert caught.value.status == "hang"


def test_adaptive_asks_fewer_walks_of_a_promotion_in_place(run):
    settings = {"pcc.interval": 200_000, "os.fault": "reserve", "adaptive.payback_walks": 60_000}
    result = run("pcc-adaptive", GUPS, settings)
    assert result["driver"]["promotions_in_place"] == 8
    assert result["metrics"]["walks"] == pytest.approx(8 * 10_000, rel=0.3)
