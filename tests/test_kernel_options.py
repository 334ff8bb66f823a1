"""Page-table isolation, memory cgroups, NUMA balancing and userfaultfd."""

import pytest
from support import MIB, built_with_helpers

from pccsim.guest.report import Reading
from pccsim.guest.script import VMSTAT
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

OFTEN = {"pcc.interval": "30k"}
ISOLATED = {"os.page_table_isolation": True}
TWO_SOCKETS = {"machine.sockets": 2, "machine.cores": 2}
CALLING = r"""
#include <sys/syscall.h>
#include <unistd.h>
static volatile char pages[100][4096];
int main(void)
{
    for (int turn = 0; turn < 1000; turn++) {
        for (int page = 0; page < 100; page++)
            pages[page][0] = 1;
        syscall(SYS_getppid);
    }
}
"""
WANDERING = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
static volatile char pages[64][4096];
static void go(unsigned long core) { syscall(SYS_sched_setaffinity, 0, 8, &(long){1 << core}); }
int main(void)
{
    for (int core = 0; core < 2; core++) {
        go(core);
        for (long turn = 0; turn < (core ? 10000 : 1); turn++) {
            for (int page = 0; page < 64; page++)
                pages[page][0] = 1;
            for (int i = 0; i < 100000; i++)
                __asm__ volatile("");
        }
        int node = -1;
        syscall(SYS_move_pages, 0, 1, &(void *){(void *)pages[32]}, 0, &node, 0);
        printf("%d", node);
    }
}
"""


def test_isolation_costs_walks_only_without_pcids(run, build):
    program = [build(CALLING, "-O2", "-static")]
    tagged, untagged, shared = (
        run("base", program, settings)["metrics"]
        for settings in (ISOLATED, ISOLATED | {"machine.pcid": False}, {"machine.pcid": False})
    )
    assert max(tagged["walks"], shared["walks"]) < 400
    assert untagged["walks"] == pytest.approx(1000 * 100, rel=0.03)
    assert tagged["accesses"] == untagged["accesses"] == shared["accesses"]


@pytest.mark.parametrize("pcid", [True, False])
def test_the_pcc_finds_an_isolated_process(run, kinds, slow_engine, pcid):
    settings = OFTEN | ISOLATED | {"machine.pcid": pcid}
    result = run("pcc", [kinds, "child"], settings, engine=slow_engine)
    assert result["metrics"]["promotions"] == 8
    assert result["processes"][0]["walks"] == pytest.approx(result["metrics"]["walks"], abs=100)


def test_a_memory_cgroup_is_charged_for_the_workload(run, kinds):
    peak = "/sys/fs/cgroup/workloads/memory.peak"
    plain = run("pcc", [kinds, "mapped"], OFTEN)
    charged = run(
        "pcc",
        [kinds, "mapped"],
        OFTEN | {"os.memory_cgroup": True},
        edit=lambda job: job.finish.append(["snapshot", "after", peak]),
    )
    assert 16 * MIB < int(Reading(charged["out"], "after").files[peak]) < 24 * MIB
    assert charged["metrics"]["promotions"] == plain["metrics"]["promotions"] == 8
    more = charged["metrics"]["kernel_instructions"] - plain["metrics"]["kernel_instructions"]
    assert 50 < more / plain["metrics"]["faults"] < 1000


@pytest.mark.parametrize(("is_on", "nodes"), [(False, "00"), (True, "01")])
def test_numa_balancing_moves_pages_after_their_thread(run, build, is_on, nodes):
    settings = TWO_SOCKETS | {"os.numa_balancing": is_on}
    result = run("base", [build(WANDERING, "-O2", "-static")], settings)
    assert result["stdout"] == nodes
    assert (Reading(result["out"], "end").pairs(VMSTAT)["numa_hint_faults"] >= 64) == is_on


@pytest.mark.parametrize(
    ("policy", "name", "more", "other"),
    [
        ("pcc-reservation", "os.memory_cgroup", {}, "the reservations of pcc-reservation"),
        ("trident", "os.memory_cgroup", {}, "the 1GB pages of trident"),
        ("base", "os.memory_cgroup", {"os.prudence": True}, "os.prudence"),
        ("pcc", "os.numa_balancing", {"os.giant_pages": True}, "the 1GB pages of pcc"),
        ("base", "os.page_table_isolation", {"os.page_tables": "migrate"}, "os.page_tables=migr"),
        ("base", "os.page_table_isolation", {"cpu": "o3"}, "cpu=o3 on several cores"),
    ],
)
def test_an_unsafe_pair_is_refused_by_name(policy, name, more, other):
    with pytest.raises(PccsimError, match=f"{name} cannot work with {other}"):
        resolve(
            engine="gem5",
            policy=policy,
            workload=["gups"],
            settings=TWO_SOCKETS | more | {name: True},
        )


@pytest.fixture(scope="module")
def userfaults(tmp_path_factory):
    return built_with_helpers("userfaults", tmp_path_factory.mktemp("built"))


@pytest.mark.parametrize("debug", [False, pytest.param(True, marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("policy", "mebibytes", "settings"),
    [
        ("churn", 16, {}),
        ("ideal", 16, {}),
        ("hawkeye", 16, {"os.fault": "huge"}),
        ("pcc-reservation", 16, {}),
        ("thp", 16, TWO_SOCKETS | {"os.page_tables": "replicate"}),
        ("trident", 1024, {"machine.memory": "5GiB", "trident.prezero": 1}),
    ],
)
def test_userfaultfd_sees_every_hole_and_every_write(
    run, userfaults, policy, mebibytes, settings, debug
):
    machine = {"kernel.debug": True, "machine.memory": "512MiB"} if debug else {}
    result = run(policy, [userfaults, str(mebibytes)], OFTEN | machine | settings)
    assert result["stdout"] == "2048 4096\n"
    assert result["metrics"]["peak_huge_bytes"] >= max(2, mebibytes // 1024 * 1024) * MIB
