"""The graph commands, and the graph workloads on users' graphs."""

import gzip
import heapq
import json
import random
import struct

import pytest
from support import findings, refusal


@pytest.fixture
def arcs():
    dice = random.Random(1)
    return {(dice.randrange(300), dice.randrange(300)): dice.randint(0, 99) for _ in range(2500)}


@pytest.fixture
def wel(tmp_path, arcs):
    path = tmp_path / "my, graph.WEL.gz"
    path.write_bytes(
        gzip.compress("".join(f"{u} {v} {w}\n" for (u, v), w in arcs.items()).encode())
    )
    return path


def described(pccsim, graph):
    return json.loads(pccsim("graph", "describe", graph).stdout)


def test_converting_keeps_the_graph(pccsim, wel, arcs):
    assert pccsim("graph", "convert", wel, "a.wsg").returncode == 0
    assert pccsim("graph", "convert", wel, "b.sg", "--symmetrize").returncode == 0
    counts = described(pccsim, "a.wsg")
    assert counts == described(pccsim, wel)
    assert (counts["vertices"], counts["directed_edges"]) == (300, sum(u != v for u, v in arcs))
    assert not described(pccsim, "b.sg")["directed"]


def test_the_artifacts_folder(pccsim, tmp_path):
    (tmp_path / "g").mkdir()
    (tmp_path / "g/num_nodes_edges.txt").write_text("3\n3\n")
    (tmp_path / "g/node_array.bin").write_bytes(struct.pack("<4I", 0, 2, 2, 3))
    (tmp_path / "g/edge_array.bin").write_bytes(struct.pack("<3I", 2, 1, 0))
    (tmp_path / "g/edge_values.bin").write_bytes(struct.pack("<3I", 7, 8, 9))
    pccsim("graph", "convert", "g", "g.wel")
    assert (tmp_path / "g.wel").read_text() == "0 1 8\n0 2 7\n2 0 9\n"


def test_refusals_leave_no_file(pccsim, tmp_path, wel):
    (tmp_path / "bad.el").write_text("0 1\n1\n")
    (tmp_path / "cut.wel.gz").write_bytes(wel.read_bytes()[:999])
    before = set(tmp_path.iterdir())
    assert "bad.el: line 2: " in refusal(pccsim("graph", "convert", "bad.el", "out.sg"))
    assert "when unpacked" in refusal(pccsim("graph", "convert", "cut.wel.gz", "out.sg"))
    assert "already exists" in refusal(pccsim("graph", "generate", "kron:4", "bad.el"))
    assert "suffix must be" in refusal(pccsim("graph", "generate", "kron:4", "out.mtx"))
    assert set(tmp_path.iterdir()) == before


def test_shortest_paths_match_dijkstras(run, pccsim, wel, arcs):
    distances, queue = {}, [(0, described(pccsim, wel)["source"])]
    while queue:
        distance, u = heapq.heappop(queue)
        if u not in distances:
            distances[u] = distance
            for (start, v), weight in arcs.items():
                if start == u:
                    heapq.heappush(queue, (distance + weight, v))
    for threads in (1, 3):
        workload = f"sssp:rounds=1000,threads={threads}"
        result = run("base", workload, {"machine.cores": threads}, graph=str(wel))
        assert findings(result)["distance_sum"] == sum(distances.values())


@pytest.mark.parametrize("kernel", ["bfs:", "sssp:rounds=2,", "pagerank:rounds=2,"])
def test_each_kernel_checks_its_answer(run, slow_engine, kernel):
    settings = {"machine.cores": 4, "machine.sockets": 2}
    result = run("base", kernel + "threads=4", settings, graph="kron:10", engine=slow_engine)
    assert "answer: right" in result["stdout"]
    assert "property" in result["processes"][0]["arrays"]


def test_pagerank_converges_on_a_directed_graph(run, wel):
    stdout = run("base", "pagerank:rounds=1000", graph=str(wel))["stdout"]
    assert "converged\nanswer: right" in stdout


def test_grouping_saves_walks(run, pccsim, tmp_path):
    pccsim("graph", "reorder", "kron:16", "grouped.csr")
    plain, grouped = (
        run("base", "bfs", graph=graph, machine="haswell-scaled")["metrics"]
        for graph in ("kron:16", str(tmp_path / "grouped.csr"))
    )
    assert grouped["accesses"] == plain["accesses"]
    assert grouped["walks"] < plain["walks"] / 2
