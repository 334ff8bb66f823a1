"""The estimator that both sampling methods share, on made-up windows whose truth is known."""

import random
from collections import Counter

import numpy as np
import pytest

from pccsim.sampling import elapsed
from pccsim.sampling.estimate import Estimator
from pccsim.sampling.intervals import allowance, margin
from pccsim.sampling.work import KINDS, Timed
from pccsim.schema.metrics import Counters, needing
from pccsim.schema.outcome import RoiReport

KIND = {kind.units: kind for kind in KINDS}


def counts(**work):
    """Each argument is a kind of work's (units, cycles), or else any counter's value."""
    found = Counter(dict.fromkeys(Counters.model_fields, 0))
    for name, value in work.items():
        if isinstance(value, tuple):
            kind, (units, cycles) = KIND[name], value
            found.update({name: units, f"{kind.account}_cycles": cycles})
            found[kind.string_cycles] += cycles * kind.string
        else:
            found[name] += value
    return found


def window(work, *cores, weight=1, **more):
    total = Counter()
    for core in cores:
        total.update(core)
    return Timed(work, total, weight, cores={str(n): c for n, c in enumerate(cores)}, **more)


def wakeups(*rows):
    """Each row has a cause, the woken core, its waker, and the counts of each."""
    as_work = [(*row[:3], *([each[name] for name in KIND] for each in row[3:])) for row in rows]
    return np.array(as_work, elapsed.ROW)


def estimator_of(windows, *cores, woken=(), workloads=()):
    huge = {"peak_huge_bytes": 0, "mean_huge_bytes": 0}
    empty = {name: [] for name in ("marks", "rounds", "tracker", "census", "promotable")}
    owners = [{"index": n, "huge": huge, "counters": each} for n, each in enumerate(workloads)]
    roi = RoiReport(parts=1, rounds_before=0, huge=huge, cores=cores, workloads=owners, **empty)
    return Estimator(windows, roi, wakeups(*woken))


def estimate(windows, *cores, **more):
    estimator = estimator_of(windows, *cores, **more)
    totals = estimator.totals(needing("gem5"))
    return totals, estimator.sampling(totals, "gem5")


def users(*rates):
    """Ten windows, in which each core runs user code at its rate for the same time."""
    return [window("instructions", *(counts(instructions=(6000 // r, 6000)) for r in rates))] * 10


def test_each_kind_of_work_is_scaled_by_its_own_count():
    windows = [window("instructions", counts(instructions=(100, 200), walks=2, walk_cycles=30))] * 9
    # A burst of the kernel that one window happens to meet must not be scaled with the user's.
    burst = counts(instructions=(100, 200), kernel_instructions=(50, 250), walks=2, walk_cycles=30)
    windows.append(window("instructions", burst))
    for cycles, weight in ((300, 3), (700, 1)):
        rounds = counts(policy_instructions=(100, cycles))
        windows.append(window("policy_instructions", rounds, weight=weight))
    windows.append(window("scan_instructions", counts(scan_instructions=(100, 900))))
    exact = counts(instructions=10**6, walks=7, kernel_instructions=1000)
    exact.update(policy_instructions=2000, scan_instructions=500)
    totals, sampling = estimate(windows, exact)
    parts = [totals[f"{name}_cycles"] for name in ("user", "kernel", "policy", "scan")]
    assert parts == [2_000_000, 5000, 8000, 4500]
    assert (totals["cycles"], totals["walk_cycles"]) == (sum(parts), 7 * 15)
    assert sampling.residuals == [[0] * 10]


def test_clearing_a_page_is_charged_by_its_accesses_and_not_as_one_instruction():
    clearing = counts(kernel_instructions=(20, 40), kernel_string_accesses=(1024, 7168))
    windows = [*users(2), window("kernel_string_accesses", clearing)]
    exact = counts(instructions=1000, kernel_instructions=5000, kernel_string_accesses=262_144)
    totals, _ = estimate(windows, exact)
    assert totals["kernel_string_cycles"] == 7 * 262_144
    assert totals["cycles"] == 2000 + 2 * 5000 + 7 * 262_144


def test_work_that_no_window_met_is_charged_at_the_users_rate():
    totals, sampling = estimate(users(3), counts(instructions=5000, kernel_instructions=40))
    assert (totals["kernel_cycles"], totals["cycles"]) == (120, 15_120)
    assert (sampling.at_user_rate, sampling.cycles_at_user_rate) == (["kernel"], 120)


def test_one_cores_kernel_time_is_not_shared_out_among_the_cores():
    faults = window("kernel_instructions", counts(kernel_instructions=(1000, 5000)))
    totals, _ = estimate(
        [*users(2), faults], counts(instructions=1000, kernel_instructions=1000), counts()
    )
    assert (totals["cycles"], totals["idle_cycles"]) == (7000, 7000)


def test_independent_cores_take_as_long_as_the_slower():
    totals, _ = estimate(users(20, 2), counts(instructions=1000), counts(instructions=5000))
    assert (totals["cycles"], totals["user_cycles"]) == (20_000, 30_000)


def test_cores_that_wait_for_each_other_add_up():
    forked, waited, child = (counts(instructions=n) for n in (100, 150, 400))
    woken = [(elapsed.PROGRAM, 1, 0, counts(), forked), (elapsed.PROGRAM, 0, 1, waited, child)]
    totals, _ = estimate(users(2, 3), counts(instructions=200), child, woken=woken)
    assert totals["cycles"] == 2 * 100 + 3 * 400 + 2 * 50


def test_a_spare_core_costs_only_the_time_that_the_program_waited_for_it():
    rounds = window("policy_instructions", counts(), counts(policy_instructions=(1000, 4000)))
    cores = counts(instructions=1000), counts(policy_instructions=9000)
    assert estimate([*users(2), rounds], *cores)[0]["cycles"] == 2000
    waited = (elapsed.POLICY, 0, 1, counts(instructions=500), counts(policy_instructions=100))
    assert estimate([*users(2), rounds], *cores, woken=[waited])[0]["cycles"] == 2400


def test_time_that_every_core_sleeps_is_elapsed_time():
    totals, _ = estimate(users(2), counts(instructions=1000, sleep_cycles=700))
    assert (totals["cycles"], totals["sleep_cycles"], totals["idle_cycles"]) == (2700, 700, 700)


def test_work_before_a_sleep_does_not_overlap_another_cores_after_it():
    before, after = counts(instructions=100), counts(instructions=400, sleep_cycles=700)
    woken = [(elapsed.AFTER_TIMER, 1, 0, counts(), before)]
    totals, _ = estimate(users(2, 3), before, after, woken=woken)
    assert totals["cycles"] == 2 * 100 + 700 + 3 * 400


def test_each_workload_is_scaled_by_its_own_instructions():
    def met(*rates):
        own = {str(n): counts(instructions=(10, 10 * r)) for n, r in enumerate(rates) if r}
        return window("instructions", sum(own.values(), Counter()), workloads=own)

    windows = [met(1)] * 6 + [met(0, 5)] * 6 + [met(0, 0, 9)]
    each = [counts(instructions=n) for n in (1000, 2000, 3000)]
    _, sampling = estimate(windows, counts(instructions=6000), workloads=each)
    found = {index: own.user_cycles for index, own in sampling.workloads.items()}
    assert found == {"0": 1000, "1": 10_000}


@pytest.mark.parametrize("cores", [1, 2])
def test_the_estimates_interval_holds_the_truth(cores):
    """Stretches of user code, in two phases, among stretches of faults. One core does it all."""
    dice, held, trials = random.Random(1), 0, 200

    def stretch(n):
        if n % 100 >= 30:
            return counts(instructions=(1000, round(dice.gauss(3000 if n < 400 else 4000, 500))))
        kernel = (950, round(dice.gauss(6000, 1500)))
        return counts(instructions=(50, round(dice.gauss(900, 200))), kernel_instructions=kernel)

    program, exact = [stretch(n) for n in range(1000)], Counter()
    for each in program:
        exact.update(each)
    truth = exact["user_cycles"] + exact["kernel_cycles"]
    ends = {work: np.cumsum([each[work] for each in program]) for work in KIND}
    for _ in range(trials):
        windows = [
            window(
                work,
                program[np.searchsorted(ends[work], (n + dice.random()) * exact[work] / count)],
            )
            for work, count in (("instructions", 30), ("kernel_instructions", 8))
            for n in range(count)
        ]
        totals, sampling = estimate(windows, exact, *[counts()] * (cores - 1))
        held += abs(totals["cycles"] - truth) <= sampling.noise * totals["cycles"]
    assert 0.9 <= held / trials <= 0.995


@pytest.mark.parametrize(
    "strata",
    [[(20, 2)], [(30, 0.2), (3, 10)], [(30, 1), (3, 3), (10, 2)], [(2, 1)] * 7],
    ids=["one", "few noisy kernel windows", "three accounts", "many phases"],
)
def test_the_interval_covers_the_truth(strata):
    """Each stratum has so many windows, with this standard deviation about a mean of 0."""
    rng, covered = random.Random(1), 0
    for _ in range(1000):
        terms = [[rng.gauss(0, spread) for _ in range(count)] for count, spread in strata]
        covered += abs(sum(map(sum, terms))) <= margin(terms)
    assert 925 <= covered <= 985


def test_a_spare_core_does_not_widen_the_allowance():
    assert [allowance(cores) for cores in ([1e6], [1e6, 29], [1e6, 1e5])] == [0.01, 0.01, 0.05]
