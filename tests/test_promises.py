"""The kernel's promises: first touches, exits, the budget, what fits, and --output files."""

import re

import pytest
from support import MIB, built_with_helpers, findings

from pccsim.features import Setup
from pccsim.features.hugetlb import Hugetlb
from pccsim.inputs.attachments import Attachments
from pccsim.runs.resolve import resolve

MARKED = ["program:region=markers"]
TWO_NODES = {"machine.cores": 2, "machine.sockets": 2}
FAST = {"qemu.model_kernel": False}
TIGHT = {"machine.memory": "128MiB", "pcc.interval": 6000, **FAST}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.fixture(scope="module")
def promises(tmp_path_factory):
    return built_with_helpers("promises", tmp_path_factory.mktemp("built"))


@pytest.mark.parametrize(
    ("policy", "settings", "pages"),
    [
        ("thp", {}, 512),
        long("base", {}, 1),
        long("mthp", {}, 16),
        long("pcc", {"os.fault": "huge"}, 512),
        long("quicksilver", {"quicksilver.threshold": 1}, 512),
    ],
)
def test_an_update_touches_memory_as_a_store_does(
    run, promises, slow_engine, policy, settings, pages
):
    stdout = run(policy, [promises, "touch"], settings | FAST, engine=slow_engine)["stdout"]
    touches = re.findall(r"^(\w+) (\d+) (\d+) (.*)$", stdout, re.MULTILINE)
    assert len(touches) == 160
    for kind, faults, got, instruction in touches:
        assert (int(faults), int(got)) == (1, 0 if kind == "read" else pages), instruction


def test_a_childs_memory_is_free_when_the_wait_for_it_returns(run, promises):
    settings = {"machine.cores": 2, "pcc.interval": 3000, **FAST}
    result = run("churn", [promises, "exit"], settings)
    assert result["metrics"]["promotions"] > 0
    # A child has 4,096 pages, and each core keeps back a part of the count.
    assert findings(result)["pages_left"] < 256


def test_a_huge_page_keeps_its_share_of_the_budget_while_it_migrates(run, promises):
    settings = {"os.budget": "4MiB", **TWO_NODES}
    result = run("thp", [promises, "migrate"], settings, workload=MARKED)
    assert result["driver"]["faults_over_budget"] > 8
    assert result["metrics"]["copied_bytes"] >= 16 * MIB
    assert result["metrics"]["peak_huge_bytes"] == 4 * MIB
    assert result["processes"][0]["arrays"]["moved"]["huge_bytes"] == 4 * MIB


@pytest.mark.long
def test_cores_that_fault_at_once_keep_to_the_budget(run, promises):
    settings = {"os.budget": "2MiB", "mthp.size": "1MiB", "machine.cores": 4}
    result = run("mthp", [promises, "race"], settings, workload=MARKED)
    assert result["metrics"]["mthp_bytes"] == 2 * MIB


@pytest.mark.parametrize(
    "how", ["late-fork", *map(long, ("early", "fork", "shared", "shared-early", "shared-fork"))]
)
def test_a_sparse_heap_that_fits_under_base_fits_with_reservations(run, promises, how):
    """The heap may be locked early or late, be shared memory, or pass to a child."""
    result = run("pcc-reservation", [promises, "fit", how], TIGHT)
    assert result["metrics"]["promotions"] >= 28
    assert result["driver"]["rescue_splits"] > 0


@pytest.mark.long
def test_a_promotion_with_reservations_copies_nothing_that_a_fork_shares(run, promises):
    assert run("pcc-reservation", [promises, "share"], TIGHT)["driver"]["refused_busy"] >= 16


def test_a_locked_reservation_is_promoted_in_place(run, promises):
    result = run("reservation", [promises, "lock"])
    assert result["driver"]["promotions_in_place"] == 2
    assert findings(result)["locked_kb"] == 4096


def test_an_output_file_cannot_be_told_from_another(run, tmp_path, monkeypatch, slow_engine):
    monkeypatch.chdir(tmp_path)
    result = run(
        "base",
        [built_with_helpers("files", tmp_path)],
        {"machine.cores": 2, **FAST},
        attachments=Attachments(outputs=["output"]),
        engine=slow_engine,
    )
    assert "answer: right" in result["stdout"]
    written = bytes(1 + at % 251 for at in range(4096, 4099))
    assert (result["out"] / "files/output").read_bytes() == bytes(4096) + written + bytes(4093)


@pytest.mark.parametrize(
    ("what", "settings", "pages"),
    [
        ({"command": ["/bin/true"]}, {"machine.memory": "512MiB"}, 64),
        ({"command": ["/bin/true"]}, {"machine.memory": "512MiB", "os.mem_bind": "1"}, 64),
        ({"command": ["/bin/true"]}, {"hugetlb.size": "1G"}, 1),
        ({"workload": ["gups:size=256MiB"]}, {}, 133),
        ({"workload": ["gups:size=256MiB"]}, {"machine.memory": "384MiB"}, 67),
    ],
)
def test_each_nodes_pool_of_hugetlb_pages(what, settings, pages):
    config = resolve(policy="hugetlb", settings=TWO_NODES | settings, **what)
    assert Setup(config)[Hugetlb].pages_on_each_node() == pages


@pytest.mark.parametrize("fragmenter", ["slab", *map(long, ("pin", "cache", "partial"))])
@pytest.mark.parametrize("sockets", ["discover", long("visible")])
def test_the_fragmenters_on_two_sockets(run, fragmenter, sockets):
    settings = {"os.fragmenter": fragmenter, "os.fragmentation": "60%", **TWO_NODES}
    # Room for the stock reserve adds a third to so few blocks, and slab gives up before the target.
    settings |= {"vm.enabled": True, "vm.sockets": sockets, "os.tuning": "paper"}
    result = run("thp", "gups:size=16MiB,updates=10k", settings)
    assert "answer: right" in result["stdout"]
    missed = abs(result["metrics"]["fragmentation_reached"] - 0.6)
    # A block is 4% of so small a margin, and each node's fragmenter may be two blocks off.
    assert missed < 0.16
    assert (missed > 0.06) == any(w["kind"] == "fragmentation-missed" for w in result["warnings"])
