"""PCIDs, with which a context switch keeps the TLBs."""

import pytest
from support import statistic

SWITCHING = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Processes pass a token round a ring. Each has its own values at the same addresses. */
int main(int argc, char **argv)
{
    const int count = atoi(argv[1]), pages = atoi(argv[2]), turns = atoi(argv[3]);
    const int refill = argc > 4;
    int pipes[16][2], self = 0, status = 0, wrong = 0;
    for (int i = 0; i < count; i++)
        wrong |= pipe(pipes[i]);
    for (int i = 1; i < count && !self; i++)
        self = fork() ? 0 : i;
    char *area = mmap(0, 6 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile char *data = area + (-(long)area & ((2 << 20) - 1)), token = 0;
    for (int turn = 0; turn < turns; turn++) {
        if (self || turn)
            wrong |= read(pipes[self][0], (char *)&token, 1) != 1;
        for (int page = 0; page < pages; page++) {
            /* A refill splits a huge page, so every other process leaves its own to the policy. */
            const int fresh = !turn || (refill && self % 2 && page == turn % pages);
            wrong |= !fresh && data[page << 12] != self + 1;
            if (fresh) {
                madvise((char *)data + (page << 12), 4096, MADV_DONTNEED);
                wrong |= data[page << 12];
                data[page << 12] = self + 1;
            }
        }
        wrong |= write(pipes[(self + 1) % count][1], (char *)&token, 1) != 1;
    }
    while (wait(&status) > 0)
        wrong |= status;
    return wrong != 0;
}
"""


@pytest.fixture
def ring(build):
    return build(SWITCHING, "-O2", "-static")


def walks(run, ring, processes, pcid, engine="qemu"):
    settings = {"machine.pcid": pcid, "gem5.load": "qemu"}
    # Every process uses the same sets, which the kernel's pages need too.
    settings |= {"machine.tlb.l2.entries": 2048, "machine.tlb.l2.ways": 16}
    command = [ring, str(processes), "100", "100"]
    return run("base", command, settings, engine=engine)["metrics"]["walks"]


def test_two_processes_that_fit_the_tlb_walk_only_at_first(run, ring, engine):
    # Each page is walked when it is read as the zero page, and again when it is written.
    assert 2 * 100 <= walks(run, ring, 2, True, engine) < 2 * 100 * 2 + 300


def test_without_pcids_each_turn_walks_to_every_page(run, ring):
    assert walks(run, ring, 2, False) == pytest.approx(2 * 100 * 100, rel=0.05)


def test_linux_has_six_pcids_for_each_core(run, ring):
    assert walks(run, ring, 6, True) < 6 * 100 * 2 + 600
    assert walks(run, ring, 7, True) == pytest.approx(7 * 100 * 100, rel=0.05)


@pytest.mark.gem5
@pytest.mark.parametrize(
    ("cpu", "cores", "processes", "isolated"),
    [
        ("timing", 2, 9, False),
        pytest.param("o3", 2, 14, False, marks=pytest.mark.long),
        pytest.param("timing", 1, 5, False, marks=pytest.mark.long),
        pytest.param("timing", 2, 9, True, marks=pytest.mark.long),
    ],
)
def test_every_hit_is_allowed_while_processes_change_and_are_promoted(
    run, ring, cpu, cores, processes, isolated
):
    settings = {"cpu": cpu, "machine.cores": cores, "gem5.load": "qemu", "gem5.check_hits": True}
    settings |= {"pcc.interval": 3000, "os.budget": "4MiB", "os.page_table_isolation": isolated}
    result = run("churn", [ring, str(processes), "16", "40", "refill"], settings, engine="gem5")
    assert statistic(result, "checkedHits") > 500_000
    assert min(result["metrics"]["promotions"], result["metrics"]["demotions"]) > 0
