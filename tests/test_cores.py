"""Promotion from a spare core, and the sampled time of runs on several cores."""

import pytest

GUPS = "gups:size=4MiB,updates=100k,cores=0"
ROUNDS = {"pcc.interval": 80_000}
ON_GEM5 = {"cpu": "timing", "gem5.load": "qemu"}
SAMPLED = {"cpu": "timing", "sample.enabled": True, "sample.windows": 10, "sample.window": 5000}
MACHINE = "haswell-scaled"


def test_a_spare_core_promotes_as_soon_as_the_programs_own(run, slow_engine):
    settings = ROUNDS | (ON_GEM5 if slow_engine == "gem5" else {})
    one, two = (
        run("pcc", GUPS, {**settings, "machine.cores": n}, engine=slow_engine, machine=MACHINE)[
            "metrics"
        ]
        for n in (1, 2)
    )
    assert one["promotions"] == two["promotions"] == 2
    assert one["walks"] == pytest.approx(40_000, rel=0.1)
    assert two["walks"] == pytest.approx(one["walks"], rel=0.25)


def test_a_program_that_keeps_faulting_does_not_hold_promotion_up(run):
    """Its core's batch of new pages is never empty, so each collapse must have it drained."""
    settings = {"machine.cores": 2, "os.cpu_bind": 0, "pcc.interval": 300_000}
    result = run("pcc", "phases:size=16MiB,hot=2MiB,reads=1,phases=1", settings, machine=MACHINE)
    assert result["metrics"]["promotions"] >= 4
    assert result["cores"][0]["policy_instructions"] > 0


@pytest.mark.gem5
@pytest.mark.parametrize("method", ["handoff", "gem5"])
@pytest.mark.long
def test_sampling_counts_the_time_that_a_program_waits_for_a_spare_core(run, method):
    shared = {**ROUNDS, "machine.cores": 2}
    sampled = {**SAMPLED, "sample.method": method, "sample.period": 180_000}
    # One window in the cold code at the end of a round would outweigh nine others.
    sampled["sample.precision"] = "4%"
    whole, estimated = (
        run("pcc", GUPS, shared | settings, engine="gem5", machine=MACHINE)["metrics"]
        for settings in (ON_GEM5, sampled)
    )
    assert whole["cycles"] > 1.2 * whole["user_cycles"]
    assert estimated["cycles"] == pytest.approx(whole["cycles"], rel=0.08)
