"""The estimator that both sampling methods share, on made-up windows whose truth is known."""

import random
from collections import Counter

import numpy as np
import pytest

from pccsim.sampling import code, elapsed, pace
from pccsim.sampling.estimate import Course, Estimator
from pccsim.sampling.intervals import margin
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


def piece(number, units, cycles=0, *, core=0, workload=1, program=1, kind=0):
    """A row of a code profile."""
    return [core, workload, program, kind, number, 256 * number, units, cycles]


def pieces(cores):
    """The profile if each kind of work is all one piece of code."""
    return [
        piece(n, own[kind.units], kind.cycles(own), core=core, kind=n)
        for core, own in enumerate(cores)
        for n, kind in enumerate(KINDS)
        if own[kind.units]
    ]


def meeting(*rows, **events):
    """A user window on one core."""
    own = counts(instructions=(sum(row[6] for row in rows), sum(row[7] for row in rows)))
    own.update(events)
    return window("instructions", own, code=rows)


def window(work, *cores, weight=1, **more):
    total = Counter()
    for core in cores:
        total.update(core)
    more.setdefault("code", pieces(cores))
    return Timed(work, total, weight, cores={str(n): c for n, c in enumerate(cores)}, **more)


def wakeups(*rows):
    """Each row has a cause, the woken core, its waker, and the counts of each."""
    as_work = [(*row[:3], *([each[name] for name in KIND] for each in row[3:])) for row in rows]
    return np.array(as_work, elapsed.ROW)


def estimator_of(windows, *cores, woken=(), paced=None, ran=None):
    huge = {"peak_huge_bytes": 0, "mean_huge_bytes": 0}
    empty = {name: [] for name in ("marks", "rounds", "tracker", "census", "promotable")}
    ran = ran or pieces(cores)
    owners = sorted({(row[1] - 1, row[2]) for row in ran})
    workloads = [{"index": n, "huge": huge, "counters": counts()} for n in dict(owners)]
    programs = [{"id": p, "workload": n, "name": "", "counters": counts()} for n, p in owners]
    parts = {"cores": cores, "workloads": workloads, "programs": programs}
    roi = RoiReport(parts=1, rounds_before=0, huge=huge, **parts, **empty)
    return Estimator(windows, Course(roi, code.profile(ran), paced or wakeups(*woken)))


def estimate(windows, *cores, **more):
    estimator = estimator_of(windows, *cores, **more)
    totals = estimator.totals(needing("gem5"))
    return totals, estimator.sampling(totals, "gem5")


def users(*rates):
    """Ten windows, in which each core runs user code at its rate for the same time."""
    return [window("instructions", *(counts(instructions=(6000 // r, 6000)) for r in rates))] * 10


def test_each_kind_of_work_is_scaled_by_its_own_count():
    user = {"instructions": (10_000, 20_000), "walks": 2, "walk_cycles": 30}
    # A burst of the kernel that one window happens to meet must not be scaled with the user's.
    burst = counts(**user, kernel_instructions=(5000, 25_000))
    windows = [window("instructions", counts(**user))] * 9 + [window("instructions", burst)]
    for cycles, weight in ((30_000, 3), (70_000, 1)):
        rounds = counts(policy_instructions=(10_000, cycles))
        windows.append(window("policy_instructions", rounds, weight=weight))
    windows.append(window("scan_instructions", counts(scan_instructions=(10_000, 90_000))))
    exact = counts(instructions=10**6, walks=7, kernel_instructions=1000)
    exact.update(policy_instructions=2000, scan_instructions=500)
    totals, _ = estimate(windows, exact)
    parts = [totals[f"{name}_cycles"] for name in ("user", "kernel", "policy", "scan")]
    assert parts == [2_000_000, 5000, 8000, 4500]
    assert (totals["cycles"], totals["walk_cycles"]) == (sum(parts), 7 * 15)


def test_clearing_a_page_is_charged_by_its_accesses_and_not_as_one_instruction():
    clearing = counts(kernel_instructions=(20, 40), kernel_string_accesses=(65_536, 7 * 65_536))
    windows = [*users(2), window("kernel_string_accesses", clearing)]
    exact = counts(instructions=1000, kernel_instructions=5000, kernel_string_accesses=262_144)
    totals, _ = estimate(windows, exact)
    assert totals["kernel_string_cycles"] == 7 * 262_144
    assert totals["cycles"] == 2000 + 2 * 5000 + 7 * 262_144


def test_code_is_charged_for_as_often_as_it_ran_and_not_as_the_windows_met_it():
    windows = [meeting(piece(1, 10_000, 10_000)), meeting(piece(2, 10_000, 90_000))] * 5
    ran = [piece(1, 9_000_000), piece(2, 1_000_000)]
    totals, sampling = estimate(windows, counts(instructions=10**7), ran=ran)
    assert totals["cycles"] == pytest.approx(9_000_000 + 9 * 1_000_000, rel=0.001)
    assert sampling.noise < 0.001


def test_code_that_no_window_met_costs_what_code_as_rare_does():
    hot = piece(0, 9000, 9000)
    windows = [meeting(hot, piece(n, 1000, 5000)) for n in range(1, 21)]
    ran = [piece(0, 9_000_000), *(piece(n, 1000) for n in range(1, 1001))]
    totals, _ = estimate(windows, counts(instructions=10**7), ran=ran)
    assert totals["cycles"] == pytest.approx(9_000_000 + 5 * 1_000_000, rel=0.005)


def test_a_spin_that_fills_the_windows_does_not_cheapen_other_code():
    windows = [meeting(piece(1, 1000, 8000), piece(2, 49_000, 12_000), memory_writebacks=20)] * 20
    ran = [piece(1, 900_000), piece(2, 5000), piece(3, 95_000)]
    totals, _ = estimate(windows, counts(instructions=10**6), ran=ran)
    assert totals["cycles"] == pytest.approx(8 * 995_000, rel=0.005)
    assert totals["memory_writebacks"] == pytest.approx(totals["cycles"] / 1000, abs=1)


def test_work_that_no_window_met_is_charged_at_the_users_rate():
    totals, sampling = estimate(users(3), counts(instructions=5000, kernel_instructions=40))
    assert (totals["kernel_cycles"], totals["cycles"]) == (120, 15_120)
    assert (sampling.at_user_rate, sampling.cycles_at_user_rate) == (["kernel"], 120)


def test_one_cores_kernel_time_is_not_shared_out_among_the_cores():
    faults = window("kernel_instructions", counts(kernel_instructions=(10_000, 50_000)))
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
    rounds = window("policy_instructions", counts(), counts(policy_instructions=(10_000, 40_000)))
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


def test_a_paced_runs_path_is_timed_again_at_the_final_rates():
    def table(*users):
        return np.array([[cycles] + [0] * 7 for cycles in users], float)

    # The pace was a cycle for each instruction, and core 0 spun for all of core 1's last 300.
    paced = pace.Paced(worked=table(200, 400), on_path=table(200, 300), spun=table(300, 0))
    cores = counts(instructions=200), counts(instructions=400)
    totals, sampling = estimate(users(2, 2), *cores, paced=paced)
    assert (totals["cycles"], totals["user_cycles"]) == (1000, 2 * (600 + 300))
    assert sampling.paced_cycles == 500


def test_each_workload_and_program_has_its_own_cycles():
    def own(workload, program, number, *more):
        return piece(number, *more, workload=workload, program=program)

    # The first two workloads run the same code, on unlike data.
    windows = [meeting(own(1, 1, 1, 10**5, 10**5), own(1, 2, 2, 10**5, 3 * 10**5))] * 6
    windows += [meeting(own(2, 3, 1, 10**5, 5 * 10**5))] * 6 + [meeting(own(3, 4, 1, 10, 90))]
    ran = [own(1, 1, 1, 1000), own(1, 2, 2, 500), own(2, 3, 1, 2000), own(3, 4, 1, 3000)]
    _, sampling = estimate(windows, counts(instructions=6500), ran=ran)
    found = {index: each.user_cycles for index, each in sampling.workloads.items()}
    assert found == pytest.approx({"0": 2500, "1": 10_000}, abs=1)
    assert sampling.programs == pytest.approx({"1": 1000, "2": 1500, "3": 10_000}, abs=1)


def test_the_interval_holds_the_truth_where_code_comes_in_phases():
    """Each of 40 phases has its own code, and some are too short for every sample to meet."""
    dice, held, trials, program = random.Random(2), 0, 100, []
    for number in range(40):
        rate, length = dice.lognormvariate(0, 0.5), dice.choice([3, 10, 60])
        cycles = (round(10_000 * rate * dice.gauss(1, 0.1)) for _ in range(length))
        program += [piece(number, 10_000, each) for each in cycles]
    exact, truth = counts(instructions=10_000 * len(program)), sum(row[7] for row in program)
    for _ in range(trials):
        chosen = (program[int((n + dice.random()) * len(program) / 40)] for n in range(40))
        totals, sampling = estimate(list(map(meeting, chosen)), exact, ran=program)
        held += abs(totals["cycles"] - truth) <= sampling.cycles_ci95
    assert held / trials >= 0.9


@pytest.mark.parametrize("cores", [1, 2])
def test_the_estimates_interval_holds_the_truth(cores):
    """Stretches of user code, in two phases, among stretches of faults. One core does it all."""
    dice, held, trials = random.Random(1), 0, 100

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
    assert 0.9 <= held / trials < 1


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
