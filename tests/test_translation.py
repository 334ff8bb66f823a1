"""Windows that are timed twice, on made-up programs whose truth is known."""

import random
from collections import Counter

from test_estimate import counts, estimator_of, window

from pccsim.sampling import translation

STRETCHES, WINDOWS = 600, 30


def program():
    """Stretches of 1,000 instructions, each with its free cycles, its walks and their cost."""
    code = random.Random(0)
    stretches = [(code.lognormvariate(7, 0.7), code.randrange(20)) for _ in range(STRETCHES)]
    return [(round(free), walks, 25 * walks) for free, walks in stretches]


def sampled(stretches, seed):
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
    return translation.estimate(estimator, counted, translation.nominal_cost(7, 30))


def test_translation_is_scaled_by_all_the_walks_and_not_by_the_windows():
    stretches = program()
    assert sampled(stretches, 1) == (sum(cost for *_, cost in stretches), 0)


def test_the_kernels_translation_counts_too():
    def twice(work, timed, free):
        twin = window(work, counts(**{work: (1000, free)}))
        return [window(work, counts(**{work: (1000, timed)}), free=twin)] * 10

    windows = twice("instructions", 2000, 1500) + twice("kernel_instructions", 4000, 3000)
    estimator = estimator_of(windows, counts(instructions=10**6, kernel_instructions=10**5))
    assert translation.estimate(estimator, {}, translation.nominal_cost(7, 30))[0] == 600_000
