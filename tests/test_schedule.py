"""The paper's clock, and its spare core."""

import pytest
from support import MIB, events

from pccsim.config.changes import changed
from pccsim.runs.resolve import resolve

PAPER = {"os.schedule": "paper"}
# The run makes 1.2M accesses, so it lasts for 40 of these ticks.
TICK = 30_000
GUPS = "gups:size=16MiB,updates=600k"


def test_the_schedule_gives_the_papers_interval_and_a_spare_core():
    config = resolve(settings=PAPER)
    assert config.pcc.interval == 30 * 99_000_000
    assert (config.machine.cores, config.os.cpu_bind) == (2, (0,))
    assert changed(config, {}) == config
    assert resolve(settings={**PAPER, "pcc.clock": "time"}).pcc.interval == 30 * 10**9


def test_each_socket_gains_a_core():
    config = resolve(settings={**PAPER, "machine.cores": 4, "machine.sockets": 2})
    assert (config.machine.cores, config.os.cpu_bind) == (6, (0, 1, 3, 4))


def test_what_the_user_sets_is_left_alone():
    config = resolve(settings={**PAPER, "pcc.interval": 5000, "os.promotion_core": 0})
    assert (config.pcc.interval, config.machine.cores) == (5000, 1)


@pytest.mark.parametrize("policy", ["pcc", "hawkeye", "ingens"])
def test_a_policy_promotes_after_1_tick_and_after_31(run, slow_engine, policy):
    rate = "hawkeye.regions" if policy == "hawkeye" else "os.regions_to_promote"
    settings = {**PAPER, "pcc.interval": 30 * TICK, rate: 1}
    result = run(policy, GUPS, settings, engine=slow_engine)
    first, second = (result["rounds"][event["round"]] for event in events(result, "promote"))
    assert first == pytest.approx(TICK, abs=TICK / 3)
    # The clock stops while a round runs, and the program goes on meanwhile.
    assert 31 * TICK <= second < 40 * TICK
    assert result["metrics"]["huge_bytes"] == 4 * MIB
    assert result["cores"][1]["instructions"] == 0


def test_khugepaged_has_the_same_two_rounds(run):
    result = run("thp", GUPS, {**PAPER, "pcc.interval": 30 * TICK})
    assert result["metrics"]["rounds"] == 2
