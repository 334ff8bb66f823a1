from itertools import pairwise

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
