"""The graph commands, and the graph workloads on users' graphs."""

import gzip
import heapq
import json
import random
import shutil
import struct

import pytest
from support import findings, refusal

from pccsim.inputs import graphs, workloads
from pccsim.inputs.attachments import Attachments
from pccsim.support import process
from pccsim.support.errors import PccsimError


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


def test_keys_settle_an_ambiguous_file(pccsim, tmp_path):
    (tmp_path / "a:b=c.dat").write_text("km,here,there\n0.5,0,1\n1.25,2,0\n")
    assert ":format=" in refusal(pccsim("graph", "describe", "a:b=c.dat"))
    name = "a:b=c.dat:format=csv"
    assert ":from=COLUMN:to=COLUMN" in refusal(pccsim("graph", "describe", name))
    done = pccsim("graph", "convert", f"{name}:from=here:to=3:weight=km", "out.wel")
    assert "multiplied by 100 " in done.stderr
    assert (tmp_path / "out.wel").read_text() == "0 1 50\n2 0 125\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("g.el:wieght=3", "did you mean 'weight'"),
        ("g.el:undirected=1", "choose from no, yes"),
        ("g.el:from=1", "both :from and :to"),
        ("g.el:from=1:to=1", "different columns"),
        ("g.el:from=1:to=9", "is '9'"),
        ("g.el:format=gr:undirected=yes", "not an edge list"),
    ],
)
def test_a_wrong_key_is_refused(tmp_path, name, cause):
    (tmp_path / "g.el").write_text("0 1\n")
    with pytest.raises(PccsimError, match=cause):
        graphs.describe(graphs.parse(f"{tmp_path}/{name}"), 1)


def test_konects_name_needs_no_suffix(pccsim, tmp_path):
    (tmp_path / "out.some-club").write_text("% sym unweighted\n% 2 3 3\n1 2\n2 3\n")
    counts = described(pccsim, "out.some-club")
    assert (counts["vertices"], counts["directed_edges"]) == (3, 4)


def test_a_workloads_graph_keeps_its_keys(tmp_path):
    path = tmp_path / "g.csv"
    path.write_text("0,1\n1,2\n")
    for keys, edges in (("", 2), (":undirected=yes", 4)):
        (table,) = workloads.choose(
            [f"bfs:graph={path}{keys},threads=2"], None, [], [], Attachments()
        )
        assert graphs.size(graphs.parse(table["parameters"]["graph"])) == (3, edges)


def test_a_cached_graph_repeats_its_note(tmp_path, capsys):
    for name in ("first.wel", "copy.wel"):
        (tmp_path / name).write_text("0 1 0.5\n")
        graphs.for_guest(graphs.parse(str(tmp_path / name)), 1, weighted=True)
        assert f"{name}: the weights are multiplied by 10 " in capsys.readouterr().err


def test_another_readers_conversion_is_not_reused(tmp_path, monkeypatch):
    (tmp_path / "g.el").write_text("0 1\n")
    graph = graphs.parse(str(tmp_path / "g.el"))
    for part in ("disk-images", "tools"):
        shutil.copytree(graphs.SOURCES / part, tmp_path / part)
    monkeypatch.setattr(graphs, "SOURCES", tmp_path)
    before = graphs.for_guest(graph, 1)
    (tmp_path / "tools/graph/table.cc").write_text("")
    assert graphs.for_guest(graph, 1) != before


def test_a_graph_that_exceeds_the_memory_is_refused(tmp_path, monkeypatch):
    graphs.save(graphs.parse("uniform:14"), 1, tmp_path / "g.sg")
    monkeypatch.setattr(process, "memory", lambda: 1 << 20)
    for name in ("kron:27", str(tmp_path / "g.sg")):
        with pytest.raises(PccsimError, match="this computer has 1MiB"):
            graphs.describe(graphs.parse(name), 1)


def test_a_packed_graph_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    rows = "".join(f"{n} {n * 7919 % 500_000}\n" for n in range(500_000))
    # The end is missing, which only unpacking the whole file would show.
    (tmp_path / "g.txt.gz").write_bytes(gzip.compress(rows.encode(), 1)[:-100])
    graph = graphs.parse(str(tmp_path / "g.txt.gz"))
    with pytest.raises(PccsimError, match="when unpacked"):
        graphs.describe(graph, 1)
    monkeypatch.setattr(process, "memory", lambda: 1 << 20)
    with pytest.raises(PccsimError, match=r"about [45]\d{5} edges.* this computer has 1MiB"):
        graphs.describe(graph, 1)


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


@pytest.mark.parametrize(
    "kernel", ["bfs:", "sssp:rounds=2,", "pagerank:rounds=2,", "pagerank-fused:rounds=2,"]
)
def test_each_kernel_checks_its_answer(run, slow_engine, kernel):
    settings = {"machine.cores": 4, "machine.sockets": 2}
    result = run("base", kernel + "threads=4", settings, graph="kron:10", engine=slow_engine)
    assert "answer: right" in result["stdout"]
    assert "property" in result["processes"][0]["arrays"]


@pytest.mark.parametrize("kernel", ["pagerank", "pagerank-fused"])
def test_pagerank_converges_on_a_directed_graph(run, wel, kernel):
    stdout = run("base", f"{kernel}:rounds=1000", graph=str(wel))["stdout"]
    assert "converged\nanswer: right" in stdout


def test_grouping_saves_walks(run, pccsim, tmp_path):
    pccsim("graph", "reorder", "kron:16", "grouped.csr")
    plain, grouped = (
        run("base", "bfs", graph=graph, machine="haswell-scaled")["metrics"]
        for graph in ("kron:16", str(tmp_path / "grouped.csr"))
    )
    assert grouped["accesses"] == plain["accesses"]
    assert grouped["walks"] < plain["walks"] / 2
