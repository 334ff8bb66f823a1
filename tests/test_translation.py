"""Windows that are timed twice, on made-up programs whose truth is known."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest
from test_estimate import counts, estimator_of, window

from pccsim.runs.resolve import resolve
from pccsim.sampling import paired, translation
from pccsim.sampling.intervals import speedup_margin
from pccsim.support.errors import PccsimError

STRETCHES, WINDOWS = 600, 30


def program(walk_cycles, layout=1.0, seed=0):
    """Stretches of 1,000 instructions, each with its free cycles, its walks and their cost."""
    code, noise = random.Random(0), random.Random(seed)
    stretches = [(code.lognormvariate(7, 0.7), code.randrange(20)) for _ in range(STRETCHES)]
    return [
        (round(layout * free), walks, round(walks * walk_cycles * noise.uniform(0.8, 1.2)))
        for free, walks in stretches
    ]


def cycles(stretches):
    return sum(free + cost for free, _, cost in stretches)


def sampled(stretches, seed):
    """Gives as much of a run's result as the speedups read."""
    dice, part = random.Random(seed), STRETCHES // WINDOWS
    windows, counted, exact = [], {}, Counter()
    for start in (n * part + dice.randrange(part) for n in range(WINDOWS)):
        free, walks, cost = stretches[start]
        twin = window("instructions", counts(instructions=(1000, free)), start=start)
        timed = counts(instructions=(1000, free + cost))
        windows.append(window("instructions", timed, start=start, free=twin))
        counted[start] = [counts(instructions=1000, l1_misses=walks, walks=walks)]
    for _, walks, _ in stretches:
        exact.update(counts(instructions=1000, l1_misses=walks, walks=walks))
    estimator = estimator_of(windows, exact)
    totals = estimator.totals()
    sampling = estimator.sampling(totals, "handoff")
    cost = translation.nominal_cost(7, 30)
    totals["translation_cycles"], sampling.translation = translation.estimate(
        estimator, counted, cost
    )
    return SimpleNamespace(totals=SimpleNamespace(**totals), sampling=sampling)


def test_translation_is_scaled_by_all_the_walks_and_not_by_the_windows():
    stretches = [(free, walks, 25 * walks) for free, walks, _ in program(0)]
    run = sampled(stretches, 1)
    assert run.totals.translation_cycles == 25 * sum(walks for _, walks, _ in stretches)
    assert run.sampling.translation.cycles_ci95 == 0


def test_the_kernels_translation_counts_too():
    def twice(work, timed, free):
        twin = window(work, counts(**{work: (1000, free)}))
        return [window(work, counts(**{work: (1000, timed)}), free=twin)] * 10

    windows = twice("instructions", 2000, 1500) + twice("kernel_instructions", 4000, 3000)
    estimator = estimator_of(windows, counts(instructions=10**6, kernel_instructions=10**5))
    assert translation.estimate(estimator, {}, translation.nominal_cost(7, 30))[0] == 600_000


def test_the_paired_speedup_is_tight_and_right_though_the_windows_are_not_paired():
    base, huge = program(12, seed=1), program(1, seed=2)
    truth, held, widths = cycles(base) / cycles(huge), 0, []
    for seed in range(100):
        runs = sampled(base, seed), sampled(huge, 1000 + seed)
        value, ci95 = paired.speedup(*runs)
        held += abs(value - truth) <= ci95
        widths.append((ci95, speedup_margin(*runs)))
    assert held >= 85
    ours, plain = (sorted(each)[50] for each in zip(*widths, strict=True))
    assert ours < 0.02 < 0.2 < plain


def test_the_paired_speedup_must_be_asked_for_and_needs_two_timings():
    assert not resolve().sample.paired
    with pytest.raises(PccsimError, match=r"sample\.paired needs sample\.twice"):
        resolve(settings={"sample.paired": True, "sample.twice": False})


def test_a_change_in_the_programs_own_time_that_the_windows_show_is_kept():
    base, huge = program(12, seed=1), program(1, layout=1.2, seed=2)
    value, ci95 = paired.speedup(sampled(base, 3), sampled(huge, 3))
    assert value == pytest.approx(cycles(base) / cycles(huge), abs=ci95)
    assert value + ci95 < 1
