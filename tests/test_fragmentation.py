"""The fragmenters, the two allocators that answer them, and the map of physical memory."""

from xml.etree import ElementTree

import pytest
from support import MIB, TWO_SOCKETS

from pccsim import api
from pccsim.features import Metrics, Setup
from pccsim.features.fragmentation import Fragmentation
from pccsim.guest.blocks import MemoryMap
from pccsim.guest.report import Reading
from pccsim.runs import memory_maps
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

GUPS = "gups:size=128MiB,updates=20k"
HEADING = "block,node,type,free,huge,anonymous,cache,unmovable,reserved,unusable,chunks\n"
ILLUMINATOR = {"os.allocator": "illuminator"}
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in (2, 3))]


def aged(fragmenter, level="50%", **more):
    return {"os.fragmenter": fragmenter, "os.fragmentation": level, **more}


def after_fragmenting(result):
    return memory_maps.load(result["out"])["fragmented"]


def test_the_indices_of_a_known_map():
    memory = MemoryMap.parse(
        HEADING
        + "0,0,Movable,12,0,0,0,0,0,500,3\n"
        + "1,0,Movable,512,0,0,0,0,0,0,1\n"
        + "2,0,Movable,0,512,0,0,0,0,0,0\n"
        + "3,0,Movable,256,0,255,0,1,0,0,6\n"
        + "4,0,Unmovable,256,0,0,0,256,0,0,1\n"
        + "5,0,Movable,0,0,12,500,0,0,0,0\n"
    )
    kinds = ["unusable", "free", "huge", "polluted", "unmovable", "cache"]
    assert [block.kind for block in memory.blocks] == kinds
    assert memory.unmovability_index == 2 / 5
    assert memory.fragmentation_index == 1 - 2 / 8


@pytest.mark.parametrize(
    ("fragmenter", "kind"),
    [("pin", "unmovable"), ("slab", "unmovable"), ("cache", "cache"), ("partial", "anonymous")],
)
def test_each_fragmenter_reaches_its_target_in_its_own_way(run, fragmenter, kind):
    result = run("thp", GUPS, aged(fragmenter, **{"os.defrag": "always"}))
    metrics = result["metrics"]
    missed = abs(metrics["fragmentation_reached"] - 0.5)
    # Only Linux decides where slab's objects land, so it can pass its target, and then says so.
    assert missed <= (0.1 if fragmenter == "slab" else 0.05)
    assert (missed > 0.05) == any(w["kind"] == "fragmentation-missed" for w in result["warnings"])
    assert after_fragmenting(result).count(kind) >= 0.45 * metrics["offered_blocks"]
    assert "answer: right" in result["stdout"]
    # A huge fault waits for compaction, which cannot move the kernel's pages, but not for reclaim.
    mended = metrics["huge_bytes"] > 2 * MIB * 0.6 * metrics["offered_blocks"]
    assert mended == (fragmenter == "partial")


def test_a_stock_huge_fault_does_not_wait_for_compaction(run):
    metrics = run("thp", GUPS, aged("partial"))["metrics"]
    assert metrics["compaction_successes"] == 0
    assert metrics["huge_bytes"] <= 2 * MIB * 0.6 * metrics["offered_blocks"]


@pytest.mark.parametrize("fragmenter", ["partial", pytest.param("slab", marks=pytest.mark.long)])
def test_every_policy_and_engine_starts_from_the_same_aged_guest(run, engine, fragmenter):
    small, settings = "gups:size=32MiB,updates=5k", aged(fragmenter, "30%")
    first = run("base", small, settings)
    second = run("thp", small, settings, engine=engine)
    other_seed = run("base", small, {**settings, "seed": 2})
    assert after_fragmenting(first) == after_fragmenting(second) != after_fragmenting(other_seed)


def test_illuminator_halves_pollution_and_cheapens_huge_pages(run):
    # Ageing is chaotic, so one seed can go either way.
    costs, huge_bytes, polluted = [0, 0], [0, 0], [0, 0]
    for seed in (1, 2, 3):
        settings = aged("slab", "60%", seed=seed, **{"os.tuning": "paper"})
        results = [run("thp", GUPS, settings | more) for more in ({}, ILLUMINATOR)]
        assert len({(each["out"] / "guest/out/fragmenter").read_text() for each in results}) == 1
        stock, ours = (each["metrics"] for each in results)
        assert stock["unmovability_index_at_start"] >= 0.25
        for index, metrics in enumerate((stock, ours)):
            # These are the thesis's weights.
            work = 8 * metrics["compaction_scanned_pages"] + 1040 * metrics["compacted_pages"]
            costs[index] += work / metrics["huge_bytes"]
            huge_bytes[index] += metrics["huge_bytes"]
            polluted[index] += metrics["polluted_blocks"]
        # Illuminator knows which blocks are mixed, and stock Linux does not.
        for result, known in zip(results, (False, True), strict=True):
            blocks = memory_maps.load(result["out"])["end"].blocks
            assert all(b.type != "Movable" for b in blocks if b.kind == "polluted") == known
    assert polluted[1] <= polluted[0] / 2
    assert huge_bytes[1] > huge_bytes[0]
    assert costs[1] <= costs[0] / 2 > 0


@pytest.mark.long
def test_illuminator_promotes_when_all_free_memory_is_in_hybrid_blocks(run):
    settings = aged("slab", "90%", **{"machine.memory": "auto", "pcc.interval": "3M"})
    metrics = run("pcc", "bfs:graph=kron:20", settings | ILLUMINATOR)["metrics"]
    # The hot array has four regions.
    assert metrics["promotions"] >= 4


CHURN = r"""
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void)
{
    char name[32];
    for (int i = 0; i < 40000; i++) {
        sprintf(name, "/tmp/%d", i);
        if (mknod(name, S_IFREG | 0600, 0) || (i % 1000 && unlink(name)))
            return 1;
    }
    return 0;
}
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_prudence_takes_fewer_slabs(run, build, seed):
    program, settings = [build(CHURN, "-static")], aged("partial", seed=seed)
    settings["qemu.model_kernel"] = False
    stock, ours = (run("base", program, settings | {"os.prudence": on}) for on in (False, True))
    assert ours["driver"]["new_slabs"] < 0.8 * stock["driver"]["new_slabs"]
    assert ours["driver"]["latent_reuses"] > 0 == stock["driver"]["latent_reuses"]
    assert ours["metrics"]["polluted_blocks"] <= stock["metrics"]["polluted_blocks"]


def test_prudence_frees_what_nothing_asks_for(run, build):
    def edit(job):
        job.load.insert(0, ["snapshot", "before", "/proc/vmstat"])

    program = [build(CHURN.replace("    return 0;", "    return sleep(3);"), "-static")]
    result = run("base", program, {"os.prudence": True, "qemu.model_kernel": False}, edit=edit)
    before, after = (Reading(result["out"], n).pairs("/proc/vmstat") for n in ("before", "end"))
    # At any moment of the churn, over 1,000 pages hold waiting objects.
    assert after["nr_slab_unreclaimable"] - before["nr_slab_unreclaimable"] < 400


def test_each_node_is_aged(run):
    settings = aged("partial", **TWO_SOCKETS, **{"machine.memory": "auto"})
    result = run("base", GUPS, settings)
    broken = [b.node for b in after_fragmenting(result).blocks if b.kind == "anonymous"]
    quarter = result["metrics"]["offered_blocks"] / 4
    assert [broken.count(node) for node in (0, 1)] == pytest.approx([quarter] * 2, abs=4)


def test_a_target_out_of_reach_is_a_warning(run):
    result = run("base", "gups:size=8MiB,updates=1k", aged("partial", "100%"))
    (message,) = (w["message"] for w in result["warnings"] if w["kind"] == "fragmentation-missed")
    assert f"broke {result['metrics']['fragmentation_reached']:.0%} of" in message


@pytest.mark.parametrize("allocator", [{}, ILLUMINATOR])
def test_passing_the_target_is_a_warning_too(allocator):
    config = resolve(settings=aged("slab", "30%", **allocator))
    metrics = Metrics.model_construct(fragmentation_reached=0.6, offered_blocks=100)
    (warning,) = Setup(config)[Fragmentation].warnings(None, metrics)
    assert "broke 60% of the 100 free blocks, and not the 30%" in warning.message


def test_a_fragmenter_that_leaves_too_little_is_refused_before_the_run(run, tmp_path):
    settings = aged("partial", "90%", **{"os.margin": "1%", "machine.memory": "auto"})
    with pytest.raises(PccsimError, match=r"partial fragmenter would leave.*raise os.margin"):
        run("base", "gups:size=512MiB,updates=1k", settings)
    assert not (tmp_path / "0/console.log").exists()


def test_settings_that_cannot_work_are_named(run):
    with pytest.raises(PccsimError, match=r"leave gem5.load=gem5"):
        resolve(engine="gem5", workload=[GUPS], settings=aged("slab", **{"gem5.load": "gem5"}))
    result = run("base", "gups:size=4MiB,updates=1k", {"os.fragmenter": "slab"})
    assert [warning["setting"] for warning in result["warnings"]] == ["os.fragmenter"]


def test_pages_copied_and_zeroed_are_counted_and_drawn(run, slow_engine):
    result = run("pcc", "gups:size=8MiB,updates=30k", {"pcc.interval": 12_000}, engine=slow_engine)
    metrics = result["metrics"]
    assert metrics["promotions"] == 4
    # Starting a process copies and clears a few dozen pages of its own.
    assert 0 <= metrics["copied_bytes"] - 8 * MIB < MIB / 2
    assert 0 <= metrics["zeroed_bytes"] - 8 * MIB < MIB / 2
    maps = memory_maps.load(result["out"])
    assert [memory.count("huge") for memory in maps.values()] == [0, 4]
    assert maps["begin"].count("free") == pytest.approx(metrics["free_blocks_at_start"], abs=1)
    fills = [each.get("fill") for each in ElementTree.parse(result["out"] / "memory.svg").iter()]
    # One more cell is in the legend.
    assert fills.count(memory_maps.KINDS["huge"][1]) == 4 + 1
    assert 'alt="Physical memory"' in api.report(result["out"]).read_text()
