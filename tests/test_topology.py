import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pccsim.config.topology import HOLE_END, HOLE_START, Topology
from pccsim.runs.resolve import resolve


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from([1, 2, 4]), st.integers(4, 400))
def test_nodes_share_memory_equally_around_the_hole(sockets, steps):
    share = steps << 25
    size = {"machine.cores": 4, "machine.sockets": sockets, "machine.memory": share * sockets}
    topology = Topology.of(resolve(workload=["gups:size=1MiB"], settings=size).machine)
    assert [sum(span.size for span in node.spans) for node in topology.nodes] == [share] * sockets
    assert topology.node_of_core == [core * sockets // 4 for core in range(4)]
    assert all(a.end <= b.start for a, b in pairwise(topology.spans))
    assert all(span.end <= HOLE_START or span.start >= HOLE_END for span in topology.spans)


@pytest.mark.gem5
@pytest.mark.parametrize("load", ["qemu", pytest.param("gem5", marks=pytest.mark.long)])
def test_memory_on_both_sides_of_the_hole_shares_its_nodes_channels(run, load):
    settings = {"machine.memory": "3200MiB", "cpu": "timing", "gem5.load": load}
    result = run("base", "gups:size=2MiB,updates=1k", settings, engine="gem5")
    channels = re.findall(r"channel\d+\.readReqs", (result["out"] / "stats.txt").read_text())
    assert len(channels) == result["config"]["machine"]["dram"]["channels"] == 4
    assert "answer: right" in result["stdout"]
