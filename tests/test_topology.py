import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pccsim.guest.topology import HOLE_END, HOLE_START, Topology


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from([1, 2, 4]), st.integers(4, 400))
def test_nodes_share_memory_equally_around_the_hole(sockets, steps):
    share = steps << 25
    spans = Topology(4, sockets, share * sockets, 20).spans()
    for node in range(sockets):
        assert sum(span.size for span in spans if span.node == node) == share
    assert all(a.start + a.size <= b.start for a, b in pairwise(spans))
    assert all(s.start + s.size <= HOLE_START or s.start >= HOLE_END for s in spans)


@pytest.mark.gem5
@pytest.mark.parametrize("load", ["qemu", pytest.param("gem5", marks=pytest.mark.long)])
def test_memory_on_both_sides_of_the_hole_shares_its_nodes_channels(run, load):
    settings = {"machine.memory": "3200MiB", "cpu": "timing", "gem5.load": load}
    result = run("base", "gups:size=2MiB,updates=1k", settings, engine="gem5")
    channels = re.findall(r"channel\d+\.readReqs", (result["out"] / "stats.txt").read_text())
    assert len(channels) == result["config"]["machine"]["dram"]["channels"] == 4
    assert "answer: right" in result["stdout"]
