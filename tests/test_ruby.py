"""The PCC under Ruby's MESI_Two_Level, by the setting and on a user's own board."""

import re

import pytest
from support import MIB, statistic

from pccsim.build import gem5
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

RUBY = {"gem5.caches": "ruby", "cpu": "timing"}
TWO_CORES = {"machine.cores": 2, "pcc.interval": 10_000, "os.budget": "4MiB"}
SCALED = {"engine": "gem5", "machine": "haswell-scaled"}
GUPS = "gups:size=6MiB,updates=40k,threads=2"


@pytest.fixture
def ruby():
    if not gem5.find().has_ruby:
        pytest.skip("they need a gem5 with MESI_Two_Level, so Ruby is NOT TESTED here")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cpu": "atomic"}, "cpu=timing or cpu=o3"),
        ({"sample.enabled": True}, "cannot be sampled"),
        ({"machine.cores": 2, "machine.sockets": 2}, "one socket"),
    ],
)
def test_what_ruby_cannot_do_is_refused(settings, cause):
    with pytest.raises(PccsimError, match=f"gem5.caches=ruby .*{cause}"):
        resolve(engine="gem5", workload=["gups"], settings=RUBY | settings)


@pytest.mark.gem5
def test_a_gem5_without_ruby_is_named(run, monkeypatch):
    monkeypatch.setattr(gem5.Gem5, "has_ruby", False)
    with pytest.raises(PccsimError, match=r"MESI_Two_Level, which .*gem5\.\w+ lacks"):
        run("base", "gups:size=4MiB,updates=1k", RUBY, engine="gem5")


def under_both(run, policy, cpu):
    settings = TWO_CORES | {"cpu": cpu, "gem5.load": "qemu"}
    for caches in ("ruby", "classic"):
        result = run(policy, GUPS, settings | {"gem5.caches": caches}, **SCALED)
        assert "answer: right" in result["stdout"]
        yield result


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.usefixtures("ruby")
@pytest.mark.parametrize("cpu", ["timing", "o3"])
def test_the_loop_closes(run, cpu):
    ours, classic = under_both(run, "pcc", cpu)
    assert ours["metrics"]["huge_bytes"] == 4 * MIB
    assert ours["metrics"]["interrupts"] == ours["metrics"]["dumps"] > 0
    # Core 1 promotes. Core 0 walks on meanwhile, so its count depends on how long a copy takes.
    assert ours["cores"][1]["walks"] == pytest.approx(classic["cores"][1]["walks"], rel=0.02)


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.usefixtures("ruby")
def test_the_walks_are_those_of_the_classic_caches(run):
    ours, classic = (result["metrics"] for result in under_both(run, "base", "timing"))
    assert ours["walks"] == pytest.approx(classic["walks"], rel=0.02)
    # Ruby does not say which of its requests to memory were a walker's.
    assert classic["local_table_requests"] > 0
    assert "local_table_requests" not in ours


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.usefixtures("ruby")
@pytest.mark.parametrize("cpu", ["timing", "o3"])
def test_every_tlb_hit_is_one_that_x86_allows(run, cpu):
    settings = RUBY | {"cpu": cpu, "machine.cores": 2, "pcc.interval": 3000}
    settings |= {"gem5.check_hits": True, "gem5.load": "qemu"}
    what = ["pccsim:stress", "8", "2", "0", "1", "0"]
    result = run("pcc", what, settings, engine="gem5", workload=["program:region=markers"])
    assert "answer: right" in result["stdout"]
    assert statistic(result, "checkedHits") > 1_000_000
    assert statistic(result, "unreadableHits") < 1000


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.usefixtures("ruby")
def test_attach_works_on_a_board_with_ruby(run):
    script = {"gem5.script": SOURCES / "examples/ruby_board.py", "cpu": "timing"}
    result = run("pcc", GUPS, TWO_CORES | script, **SCALED)
    assert "answer: right" in result["stdout"]
    assert result["metrics"]["huge_bytes"] == 4 * MIB
    assert re.search(r"L1Dcache\.m_demand_hits +[1-9]", (result["out"] / "stats.txt").read_text())
