"""What a window inherits from QEMU, and the check of its walks."""

import pytest
from support import statistic, warned

from pccsim.engines import snapshots
from pccsim.features import Setup
from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.sampling import walk_check
from pccsim.sampling.walk_check import WalkCheck
from pccsim.sampling.work import Timed
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

SAMPLED = {
    "cpu": "timing",
    "sample.enabled": True,
    "sample.method": "handoff",
    "sample.windows": 10,
    "sample.window": 3000,
    # So short a lead-in warms next to nothing.
    "sample.tlb_warmup": 4000,
}
THIRD_LEVEL = {"mmu.file": str(SOURCES / "tests/programs/third_level_tlb.cc")}
GUPS = "gups:size=16MiB,updates=50k"
SLEEPER = """
#include <stdio.h>
#include <time.h>
int main(int argc, char **argv) {
    struct timespec time = {0, 2000000};
    for (volatile int i = 0; i < 100000; i++)
        if (i == 50000)
            nanosleep(&time, 0);
    if (argc > 1 && argv[1][0] == 'w')
        clock_gettime(CLOCK_MONOTONIC, &time);
    if (argc > 1 && argv[1][0] == 'c')
        printf("%ld", clock());
}
"""


def check(ours, theirs, instructions=50_000):
    def counts(walks):
        return {"instructions": instructions, "walks": walks}

    windows = [
        Timed("instructions", {}, 1, start, atomic={"0": counts(walks)})
        for start, walks in enumerate(ours)
    ]
    return WalkCheck.of(windows, {start: [counts(walks)] for start, walks in enumerate(theirs)})


def test_the_check_finds_a_cold_structure_and_lets_noise_pass():
    assert check([2500] * 10, [100] * 10) == WalkCheck(10, 25_000, 1000, agrees=False)
    assert not check([1100] * 10, [1000] * 10).agrees
    assert not check([0] * 10, [1000] * 10).agrees
    assert check([1040] * 10, [1000] * 10).agrees
    assert check([5] * 10, [0] * 10).agrees
    assert check([300, 2000] * 5, [1000] * 10).agrees


def test_qemus_counts_are_those_between_a_windows_ends():
    readings = {1: [{"walks": 2}], 100: [{"walks": 9}], 500: [{"walks": 30}]}
    assert walk_check.between(readings, [0, 500], 100) == {0: [{"walks": 7}]}


def test_runs_with_other_tlbs_share_the_loaded_guest_and_no_later_snapshot(tmp_path):
    def folders(entries):
        config = resolve(workload=[GUPS], settings={"machine.tlb.l2.entries": entries})
        plan = runner.make_plan(runner.engine_for(config), Setup(config), tmp_path)[0]
        later, _ = snapshots.take(plan, [("instructions", 1000)], tmp_path)
        return snapshots.loaded(plan, tmp_path).folder, later

    (loaded, later), (other_loaded, other_later) = folders(1024), folders(512)
    assert loaded == other_loaded
    assert later != other_later


@pytest.mark.parametrize(("argument", "reads"), [("none", 0), ("wall", 1), ("cpu", 1)])
def test_qemus_pass_counts_reads_of_the_clock(build, tmp_path, argument, reads):
    config = resolve(policy="base", command=[build(SLEEPER, "-O2"), argument])
    plan = runner.make_plan(runner.engine_for(config), Setup(config), tmp_path)[0]
    assert snapshots.clock_reads(snapshots.take(plan, [], tmp_path)[0]) == reads


@pytest.mark.gem5
def test_a_plugin_with_no_save_starts_each_window_warm(run):
    result = run("base", GUPS, SAMPLED | THIRD_LEVEL, engine="gem5")
    sampling = result["sampling"]
    # It walks once for each page. Empty, it would walk for most of a window's 167 updates.
    assert result["metrics"]["walks"] == pytest.approx(4096, abs=20)
    assert sampling["window_walks"] < 0.15 * 1670
    assert sampling["checked_windows"] >= 8
    assert sampling["checked_walks"] == pytest.approx(sampling["checked_qemu_walks"], abs=10)


@pytest.mark.gem5
@pytest.mark.long
def test_too_short_a_history_is_lengthened_or_fails_the_run(run):
    settings = SAMPLED | THIRD_LEVEL
    # The run makes 75,000 calls, so even the longer history is cut.
    result = run("base", GUPS, settings | {"sample.plugin_history": 6000}, engine="gem5")
    sampling = result["sampling"]
    assert sampling["checked_walks"] == pytest.approx(sampling["checked_qemu_walks"], abs=25)
    with pytest.raises(PccsimError, match=r"where QEMU made \d+.*raise sample.plugin_history"):
        run("base", GUPS, settings | {"sample.plugin_history": 100}, engine="gem5")


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("more", [{"gem5.check_hits": True}, {"vm.enabled": True}])
def test_the_tlbs_and_walk_caches_start_warm(run, more):
    """Once this table has been touched, the TLBs hold it. Only the first window can walk."""
    result = run("base", "gups:size=2MiB,updates=100k", SAMPLED | more, engine="gem5")
    assert result["sampling"]["window_walks"] < 50


@pytest.mark.gem5
@pytest.mark.long
def test_translation_cycles_are_what_a_whole_run_saves_with_free_translation(run):
    whole = {"cpu": "timing", "gem5.load": "qemu"}
    free = {"gem5.params": "system.socket[:].core[:].walker.free_translation = True"}
    timed, saved, sampled = (
        run("base", GUPS, settings, engine="gem5")
        for settings in (whole, whole | free, SAMPLED | {"sample.window": 10_000})
    )
    truth = timed["metrics"]["cycles"] - saved["metrics"]["cycles"]
    error = abs(sampled["metrics"]["translation_cycles"] - truth)
    assert error <= sampled["sampling"]["translation_cycles_ci95"] < truth / 2


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("cores", [1, 2])
def test_a_sleep_is_part_of_the_cycles_and_reading_the_clock_is_warned_of(run, build, cores):
    command, machine = [build(SLEEPER, "-O2", "-static"), "wall"], {"machine.cores": cores}
    whole, sampled = (
        run("base", command, machine | settings, engine="gem5")
        for settings in ({"cpu": "timing", "gem5.load": "qemu"}, SAMPLED)
    )
    two_milliseconds = 2000 * whole["config"]["machine"]["core"]["mhz"]
    for result in (whole, sampled):
        assert result["metrics"]["sleep_cycles"] == pytest.approx(two_milliseconds, rel=0.05)
    assert sampled["metrics"]["cycles"] == pytest.approx(whole["metrics"]["cycles"], rel=0.05)
    assert "read the clock 1 times" in warned(sampled, "sampling-clock")


@pytest.mark.gem5
def test_a_window_starts_with_a_trained_branch_predictor(run, build):
    """Each pass runs 6,000 branches once, so a window's own lead-in meets none of its code."""
    body = 'asm volatile(".rept 6000; jmp 1f; ud2; 1: nop; .endr");'
    source = f"int main(void) {{ for (int i = 0; i < 40; i++) {body} }}"
    settings = SAMPLED | {"cpu": "o3", "sample.twice": False, "sample.tlb_warmup": 1}
    result = run("base", [build(source, "-O2", "-static")], settings, engine="gem5")
    # Half of the instructions are jumps, and a cold predictor would miss each of them.
    jumps = result["sampling"]["window_instructions"] / 2
    assert statistic(result, "commit.branchMispredicts") < jumps / 10


@pytest.mark.gem5
@pytest.mark.long
def test_a_streams_windows_pay_for_their_writes(run):
    settings = {"cpu": "o3", "sample.window": 20_000, "sample.twice": False}
    whole, sampled = (
        run("base", "stream:size=4MiB,passes=2", own, engine="gem5", machine="haswell-scaled")
        for own in ({"cpu": "o3", "gem5.load": "qemu"}, SAMPLED | settings | {"sample.windows": 30})
    )
    assert sampled["metrics"]["cycles"] == pytest.approx(whole["metrics"]["cycles"], rel=0.06)
