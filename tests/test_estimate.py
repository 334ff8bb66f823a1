import random
from collections import Counter

from estimate import estimate


def window(cycles, **more):
    counts = Counter(instructions=100, user_ops=200, kernel_cycles=0, policy_cycles=0)
    counts.update(cycles=cycles, user_cycles=cycles)
    counts.update(more)
    return counts


def test_rounds_between_windows_are_charged():
    timed_round = Counter(policy_ops=50, cycles=400, policy_cycles=400)
    totals, error = estimate([window(300)] * 10, Counter(instructions=5000), [timed_round], 150, 1)
    assert totals == {
        "user_cycles": 15000,
        "policy_cycles": 1200,
        "kernel_cycles": 0,
        "cycles": 16200,
    }
    assert error == 0


def test_a_kernel_that_no_window_met_is_charged_at_the_users_rate():
    totals, _ = estimate([window(300)] * 10, Counter(instructions=5000, kernel_ops=40), [], 0, 1)
    assert (totals["kernel_cycles"], totals["cycles"]) == (60, 15060)


def test_the_interval_holds_the_truth_about_95_times_in_100():
    dice = random.Random(1)
    held = 0
    for _ in range(400):
        # Two phases, with noise.
        costs = [dice.gauss(300 if i < 400 else 330, 40) for i in range(1000)]
        windows = [window(costs[i + dice.randrange(25)]) for i in range(0, 1000, 25)]
        totals, error = estimate(windows, Counter(instructions=100_000), [], 0, 1)
        held += abs(totals["cycles"] - sum(costs)) <= error
    assert 0.91 <= held / 400 <= 0.99
