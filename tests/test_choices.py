"""Settings of the hardware and the policies that must change the outcome, and how."""

import pytest
from support import events

from pccsim.support.paths import SOURCES

HOT = 0x200000000
# One region makes an eighth of the walks, in bursts. 64 others share the rest.
BURSTS = """
#include <sys/mman.h>
#include "m5ops.h"
static void pass(volatile char *memory) {
    for (long page = 0; page < 512; page++)
        memory[page << 12] = 1;
    for (long page = 0; page < 4096; page++)
        memory[(1 + page / 64 << 21) + (page % 64 << 12)] = 1;
}
int main(void) {
    char *memory = mmap((void *)HOT, 65 << 21, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    pass(memory);
    m5_work_begin(0, 0);
    for (int i = 0; i < 8; i++)
        pass(memory);
    m5_work_end(0, 0);
}
"""


def test_lfu_keeps_a_hot_region_that_lru_loses(run, slow_engine, build):
    program = build(BURSTS, "-O2", "-static", f"-DHOT={HOT}", f"-I{SOURCES}/disk-images/include")
    # The first dump comes late in the third pass, long after the burst.
    settings = {"pcc.entries": 4, "pcc.interval": 13_000, "os.budget": "2MiB"}
    promoted = {}
    for replacement in ("lru", "lfu"):
        chosen = {**settings, "pcc.replacement": replacement}
        result = run(
            "pcc", [program], chosen, engine=slow_engine, workload=["program:region=markers"]
        )
        (promotion,) = events(result, "promote")
        promoted[replacement] = int(promotion["address"], 16)
    assert promoted["lru"] > promoted["lfu"] == HOT


@pytest.mark.parametrize(("shared", "regions"), [(False, 16), (True, 8 + 16)])
def test_a_shared_pcc_holds_every_cores_regions(run, slow_engine, shared, regions):
    pair = "gups:size=16MiB,updates=1M,cores=0 gups:size=32MiB,updates=1M,cores=1"
    settings = {"machine.cores": 2, "pcc.interval": "800k", "os.budget": "0%"}
    result = run("pcc", pair, {**settings, "pcc.shared": shared}, engine=slow_engine)
    # A stack or a program's own data may add a region.
    assert regions <= max(int(dump["value"]) for dump in events(result, "dump")) <= regions + 4


def test_hawkeye_pmu_serves_the_process_that_walks(run, slow_engine):
    pair = "stream:size=16MiB,passes=2,cores=0 gups:size=16MiB,updates=1M,cores=1"
    settings = {"machine.cores": 2, "os.budget": "32MiB", "pcc.interval": "300k"}
    plain, pmu = (
        [
            process["promotions"]
            for process in run(policy, pair, settings, engine=slow_engine)["processes"]
        ]
        for policy in ("hawkeye", "hawkeye-pmu")
    )
    assert plain[0] > 0
    assert pmu == [0, 8]


@pytest.mark.gem5
@pytest.mark.long
def test_several_walkers_overlap_independent_misses(run):
    settings = {"cpu": "o3", "gem5.load": "qemu"}
    one, four = (
        run(
            "base",
            "gups:size=64MiB,updates=4k",
            {**settings, "machine.walker.count": count},
            engine="gem5",
        )["metrics"]
        for count in (1, 4)
    )
    assert four["walks"] == pytest.approx(one["walks"], rel=0.05)
    assert one["walk_cycles"] <= one["cycles"]
    assert four["walk_cycles"] > four["cycles"]
    assert four["cycles"] < 0.9 * one["cycles"]
