"""Where page tables go: Mitosis's replication and migration, and interleaving."""

import pytest
from support import events, findings, statistic, warned

from pccsim.guest.script import DRIVER, write
from pccsim.reports.sockets import remote_shares
from pccsim.results.run import Run

FOUR = {"machine.cores": 4, "machine.sockets": 4, "machine.memory": "512MiB"}
SHARED = FOUR | {"os.mem_bind": "0-3", "os.mem_mode": "interleave"}
MOVED = {"machine.cores": 4, "machine.sockets": 2, "os.cpu_bind": 0, "os.move_to": 1}
GATHER = "gather:size=32MiB,reads=100k,threads=4"


def remote(result):
    return result["metrics"]["remote_leaf_reads"] / result["metrics"]["walks"]


def placed(placement, settings):
    return settings | {"os.page_tables": placement}


def check_often(job):
    job.load[:0] = [write(DRIVER + "check_tables", 1), write(DRIVER + "table_period_ms", 0)]


def test_replication_makes_every_sockets_leaf_reads_local(run):
    spread, copied = (run("base", GATHER, placed(p, SHARED)) for p in ("interleave", "replicate"))
    assert remote(spread) == pytest.approx(0.75, abs=0.05)
    shares = remote_shares(Run.model_validate(copied))
    assert sorted(shares) == [0, 1, 2, 3]
    assert max(shares.values()) < 0.01
    # Each of the array's 16 tables is on all four nodes.
    assert min(node["table_bytes"] for node in copied["nodes"]) > 16 * 4096
    assert 3 * 16 < copied["metrics"]["table_copies"] < 3 * 16 + 50
    assert spread["metrics"]["table_copies"] == 0
    assert copied["processes"][0]["walks"] == pytest.approx(spread["metrics"]["walks"], rel=0.02)


@pytest.mark.parametrize("data", [True, False])
def test_migration_follows_a_process_that_moves_partway(run, data):
    settings = MOVED | {"os.move_after": "10M", "os.move_data": data, "qemu.model_kernel": False}
    left, moved = (
        run("base", "gups:size=32MiB,updates=2M", placed(placement, settings))
        for placement in ("first-touch", "migrate")
    )
    after_the_move = 1 - 1e7 / left["metrics"]["instructions"]
    assert remote(left) == pytest.approx(after_the_move, abs=0.02)
    assert remote(moved) < 0.01
    assert (moved["metrics"]["copied_bytes"] >= 32 << 20) == data
    # The copies that it had on the first node are freed.
    assert moved["driver"]["table_copies_freed"] > 0 == left["driver"]["table_copies_freed"]


def test_migration_takes_each_table_of_a_wide_process_to_its_data(run):
    settings = {"machine.cores": 2, "machine.sockets": 2, "os.mem_bind": 0, "os.data_node": 1}
    what = "gather:size=32MiB,reads=100k,threads=2"
    result = run("base", what, placed("migrate", settings))
    assert remote_shares(Run.model_validate(result)) == pytest.approx({0: 0, 1: 0}, abs=0.01)
    here = run("base", what, placed("migrate", settings | {"os.data_node": 0}))
    assert remote_shares(Run.model_validate(here)) == pytest.approx({0: 0, 1: 1}, abs=0.01)


def test_the_pcc_adds_up_the_walks_of_all_copies(run):
    # Only the property array is hot. The other regions are streamed, and have a hundredth of its
    # count, so which of them a larger budget would go to depends on where each thread is.
    settings = SHARED | {"os.budget": "2MiB", "pcc.interval": 100_000}
    what = "bfs:graph=kron:16,threads=4"
    plain, copied = (
        run("pcc", what, placed(placement, settings), machine="haswell-scaled")
        for placement in ("first-touch", "replicate")
    )
    (one,), (summed,) = (events(each, "promote") for each in (plain, copied))
    assert summed["address"] == one["address"]
    assert int(summed["value"]) == pytest.approx(int(one["value"]), rel=0.1)
    assert copied["metrics"]["walks"] == pytest.approx(plain["metrics"]["walks"], rel=0.1)
    assert copied["driver"]["entries_orphaned"] == plain["driver"]["entries_orphaned"]


@pytest.mark.parametrize("debug", [False, pytest.param(True, marks=pytest.mark.long)])
def test_no_write_is_lost_in_a_copy(run, debug):
    settings = placed("replicate", FOUR) | {"qemu.model_kernel": False, "kernel.debug": debug}
    settings["machine.memory"] = "1GiB" if debug else "512MiB"
    result = run("thp", ["pccsim:copies", "6"], settings, edit=check_often)
    # At least the 4KB pages that were not written again are discarded.
    assert findings(result)["discarded"] >= 4 * 1024
    assert result["driver"]["table_copies_checked"] > 100


@pytest.mark.long
def test_copies_slow_mprotect_most_and_mmap_least(run):
    plain, copied = (
        findings(run("base", ["pccsim:copies", "0"], placed(placement, FOUR)))
        for placement in ("first-touch", "replicate")
    )
    slowdown = {name: copied[name] / plain[name] for name in ("mmap", "munmap", "mprotect")}
    assert 1 < slowdown["mmap"] < slowdown["munmap"] < slowdown["mprotect"]


def test_a_node_with_no_memory_costs_only_locality(run):
    def exhaust(job):
        pool = "/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages"
        job.begin[:0] = [write(pool, 1000), write("/proc/sys/vm/min_free_kbytes", 30_000)]

    settings = placed("replicate", MOVED) | {"os.move_data": False}
    result = run("base", "gups:size=16MiB,updates=20k", settings, edit=exhaust)
    assert "answer: right" in result["stdout"]
    assert "no memory for a copy" in warned(result, "table-copies-refused")
    assert remote(result) > 0.9


def test_a_placement_on_one_socket_warns_that_it_has_no_effect(run):
    result = run("base", "gups:size=4MiB,updates=1k", {"os.page_tables": "replicate"})
    assert "os.page_tables had no effect" in warned(result, "unused-setting")
    assert "remote_leaf_reads" not in result["metrics"]


@pytest.mark.gem5
@pytest.mark.long
def test_copies_survive_a_hand_off_and_save_cycles(run):
    settings = SHARED | {"cpu": "timing", "gem5.load": "qemu", "gem5.check_hits": True}
    settings |= {"os.budget": "2MiB", "pcc.interval": 3000}
    what = "gather:size=64MiB,reads=20k,threads=4"
    spread, copied = (
        run("pcc", what, placed(placement, settings), engine="gem5", machine="haswell-scaled")
        for placement in ("interleave", "replicate")
    )
    assert remote(copied) < 0.01 < 0.7 < remote(spread)
    assert copied["metrics"]["walk_cycles"] < spread["metrics"]["walk_cycles"]
    assert copied["metrics"]["promotions"] == 1
    assert statistic(copied, "checkedHits") > 100_000
