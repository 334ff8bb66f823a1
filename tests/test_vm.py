"""A guest under the modelled host."""

import pytest
from support import TWO_SOCKETS, warned

from pccsim.guest.report import Reading
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

GUPS = "gups:size=16MiB,updates=100k"
VM = {"vm.enabled": True}
BARE = {"vm.nested_tlb": 0, "vm.walk_caches": False} | {
    f"machine.walk_cache.{level}.entries": 0 for level in ("pde", "pdpte", "pml4e")
}
QUICK = {"pcc.interval": 20_000, "vm.interval": 20_000}


@pytest.mark.parametrize(
    ("policy", "host", "reads"), [("base", "4K", 24), ("base", "2M", 19), ("ideal", "4K", 19)]
)
def test_a_walk_reads_both_dimensions(run, slow_engine, policy, host, reads):
    settings = VM | BARE | {"vm.host_pages": host}
    result = run(policy, "gups:size=16MiB,updates=20k", settings, engine=slow_engine)
    metrics = result["metrics"]
    assert metrics["walk_loads"] / metrics["walks"] == pytest.approx(reads, abs=0.02)
    assert metrics["walks"] == pytest.approx(0.75 * 20_000, rel=0.03)
    assert metrics.get("split_huge_share") == (1 if policy == "ideal" else None)
    assert "modelled host" in warned(result, "modelled-host")


def test_a_promotion_helps_only_if_both_sides_make_it(run):
    def metrics(policy, settings):
        return run(policy, GUPS, QUICK | settings)["metrics"]

    base, native = metrics("base", VM), metrics("pcc", {})
    guest, host = metrics("pcc", VM), metrics("base", VM | {"vm.host_pages": "pcc"})
    both = metrics("pcc", VM | {"vm.hypercall": True})
    for alone in (guest, host):
        assert alone["walks"] == pytest.approx(base["walks"], rel=0.05)
    assert (guest["promotions"], guest["split_huge_share"]) == (8, 1)
    assert host["host_promotions"] >= 8
    assert both["walks"] == pytest.approx(native["walks"], rel=0.1)
    assert (both["hypercalls"], both["host_huge_bytes"], both["split_huge_share"]) == (
        8,
        16 << 20,
        0,
    )


def test_the_host_can_move_or_copy_its_tables(run):
    def remote(placement):
        settings = VM | TWO_SOCKETS | QUICK | {"os.cpu_bind": 0, "vm.table_node": 1}
        metrics = run("base", GUPS, settings | {"vm.host_tables": placement})["metrics"]
        return metrics["remote_host_loads"] / metrics["host_walk_loads"]

    assert (remote("fixed"), remote("replicate")) == (1, 0)
    # The first round comes after a tenth of the 200,000 accesses.
    assert remote("migrate") == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(("cores", "sockets"), [(4, 2), (4, 4)])
def test_a_guest_that_cannot_see_the_sockets_still_replicates(run, cores, sockets):
    machine = {"machine.cores": cores, "machine.sockets": sockets, "machine.memory": "512MiB"}

    def gather(how, placement):
        settings = VM | machine | {"vm.sockets": how, "os.page_tables": placement}
        result = run("base", "gather:size=32MiB,reads=50k,threads=4", settings)
        assert len(result["nodes"]) == 1
        remote = result["metrics"]["remote_leaf_reads"] / result["metrics"]["walks"]
        return remote, Reading(result["out"], "end").driver("core_groups")

    assert gather("hypercall", "first-touch") == pytest.approx((1 - 1 / sockets, 0), abs=0.02)
    for how in ("hypercall", "discover"):
        assert gather(how, "replicate") == pytest.approx((0, sockets), abs=0.01)


def test_a_guest_with_one_node_cannot_name_another():
    settings = VM | TWO_SOCKETS | {"vm.sockets": "discover", "os.move_to": 1}
    with pytest.raises(PccsimError, match=r"has one node, so it cannot use os\.move_to"):
        resolve(workload=[GUPS], settings=settings)


def promote_a_gigabyte(run, batch, host="2M", settings=(), **choices):
    settings = VM | dict(settings) | {"vm.host_pages": host, "vm.exchange": batch}
    settings |= {"machine.memory": "5GiB", "trident.faults": False, "os.start": "region"}
    what = "gups:size=1GiB,updates=1M"
    result = run("trident", what, settings | {"pcc.interval": 300_000}, **choices)
    assert "answer: right" in result["stdout"]
    assert result["metrics"]["giant_bytes"] == 1 << 30
    return result["metrics"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("batch", "host", "hypercalls", "exchanged"),
    [(512, "2M", 1, 512), (1, "2M", 512, 512), (512, "1G", 1, 0)],
)
def test_an_exchange_takes_the_place_of_a_copy(run, batch, host, hypercalls, exchanged):
    metrics = promote_a_gigabyte(run, batch, host)
    assert (metrics["hypercalls"], metrics["host_exchanges"]) == (hypercalls, exchanged)
    assert metrics["copied_bytes"] >> 21 == 512 - exchanged


@pytest.mark.gem5
@pytest.mark.long
def test_a_batched_exchange_costs_a_twentieth_of_a_copy(run):
    sample = {"sample.enabled": True, "sample.windows": 10, "sample.window": 5000}
    sample |= {"cpu": "timing", "sample.method": "handoff"}
    batched, single, copied = (
        metrics["policy_cycles"] + metrics["host_cycles"]
        for batch in (512, 1, 0)
        for metrics in [promote_a_gigabyte(run, batch, settings=sample, engine="gem5")]
    )
    assert batched < single < copied
    assert batched < copied / 20


def test_a_host_that_is_too_small_is_refused():
    settings = VM | {"machine.memory": "512MiB", "vm.host_memory": "256MiB"}
    with pytest.raises(PccsimError, match="a host of 256MiB cannot hold a guest of 512MiB"):
        resolve(workload=[GUPS], settings=settings)


def test_its_settings_warn_without_a_virtual_machine(run):
    result = run("base", "gups:size=4MiB,updates=1k", {"vm.host_pages": "2M"})
    assert "vm.enabled is not set" in warned(result, "unused-setting")
    assert "host_walk_loads" not in result["metrics"]


@pytest.mark.gem5
@pytest.mark.long
def test_the_hosts_state_survives_a_hand_off_and_its_work_takes_time(run):
    sample = {"sample.enabled": True, "sample.windows": 10, "sample.window": 5000}
    settings = VM | QUICK | sample | {"cpu": "timing", "sample.method": "handoff"}
    split, whole = (
        run("pcc", GUPS, settings | {"vm.hypercall": on}, engine="gem5") for on in (False, True)
    )
    assert whole["sampling"]["window_walks"] < 0.3 * split["sampling"]["window_walks"]
    assert whole["metrics"]["host_cycles"] == 8 * (1000 + 5000 + 1_600_000)
    assert 0 < split["metrics"]["host_walk_cycles"] < split["metrics"]["walk_cycles"]
