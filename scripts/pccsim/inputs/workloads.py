"""Lists the shipped workloads, and parses --workload for them, for suites and for any program."""

import resource
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any, get_args

from pccsim.config.settings import Resource, Workload
from pccsim.inputs import graphs, suites
from pccsim.inputs.attachments import Attachments
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.toml_files import Table
from pccsim.support.units import HUGE_PAGE, MIB, parse_count, parse_size

Parameters = Mapping[str, Any]
CHECK_PREFIX = "pccsim:"
_SIZES = ("size", "hot", "step")
_MAX_THREADS = 64
_COMMON = ("region", "skip", "measure", "cores", "nodes", "status")
# The guest's fs.nr_open.
_MOST_FILES = 1 << 20


@dataclass(frozen=True)
class Shipped:
    summary: str
    defaults: Parameters
    """The parameters, in the order of the program's arguments."""
    memory: Callable[[Parameters], int]
    """The most bytes that it maps."""
    instructions: Callable[[Parameters], int]
    """An estimate of the measured instructions, which only the progress display and limits use."""
    seeded: bool = False
    weighted: bool = False
    region: str = "markers"


def _graph_memory(per_edge: int, per_vertex: int) -> Callable[[Parameters], int]:
    """The memory of a graph program with so many 8-byte words, in arrays rounded up to 2MB."""

    def memory(parameters: Parameters) -> int:
        vertices, edges = graphs.size(graphs.parse(parameters["graph"]))
        arrays = per_edge + min(per_vertex, 6)
        return 8 * (per_edge * edges + per_vertex * vertices) + arrays * HUGE_PAGE

    return memory


def _edges(parameters: Parameters) -> int:
    return graphs.size(graphs.parse(parameters["graph"]))[1]


def _pagerank(summary: str) -> Shipped:
    return Shipped(
        f"{summary}, for at most so many rounds",
        {"graph": "kron:21", "threads": 1, "rounds": 2},
        _graph_memory(1, 6),
        lambda p: 13 * _edges(p) * min(int(p["rounds"]), 30),
    )


SHIPPED = {
    "bfs": Shipped(
        "the paper's top-down breadth-first search",
        {"graph": "kron:21", "threads": 1},
        _graph_memory(1, 4),
        lambda p: 7 * _edges(p),
    ),
    "sssp": Shipped(
        "the paper's worklist Bellman-Ford, for at most so many rounds",
        {"graph": "kron:21", "threads": 1, "rounds": 4},
        _graph_memory(2, 12),
        lambda p: 40 * _edges(p) * min(int(p["rounds"]), 30),
        weighted=True,
    ),
    "pagerank": _pagerank("residual-push PageRank in two passes a round"),
    "pagerank-fused": _pagerank("the paper's PageRank, in one pass a round"),
    "gups": Shipped(
        "uniformly random updates of a table",
        {"size": 64 * MIB, "updates": 20_000_000, "threads": 1},
        lambda p: int(p["size"]),
        lambda p: 18 * int(p["updates"]),
        seeded=True,
    ),
    "gather": Shipped(
        "uniformly random reads of a table that all its threads share",
        {"size": 64 * MIB, "reads": 20_000_000, "threads": 1},
        lambda p: int(p["size"]),
        lambda p: 18 * int(p["reads"]),
        seeded=True,
    ),
    "chase": Shipped(
        "dependent loads round a random cycle of cache lines",
        {"size": 64 * MIB, "steps": 20_000_000},
        lambda p: int(p["size"]),
        lambda p: 3 * int(p["steps"]),
        seeded=True,
    ),
    "stream": Shipped(
        "passes over an array in address order",
        {"size": 64 * MIB, "passes": 2},
        lambda p: int(p["size"]),
        lambda p: int(p["size"] * p["passes"]) * 6 // 8,
    ),
    "phases": Shipped(
        "streams through an array, then reads a hot set that moves",
        {"size": 256 * MIB, "hot": 32 * MIB, "reads": 20_000_000, "phases": 4},
        lambda p: int(p["size"]),
        lambda p: int(p["size"] + 22 * p["reads"] * p["phases"]),
        seeded=True,
        region="whole",
    ),
    "grow": Shipped(
        "random reads of a heap that grows a step at a time",
        {"size": 256 * MIB, "step": 16 * MIB, "reads": 20_000_000},
        lambda p: int(p["size"]),
        lambda p: int(p["size"] // 512 + 22 * p["reads"]),
        seeded=True,
        region="whole",
    ),
    "sparse": Shipped(
        "random reads of a heap that uses few pages of most regions",
        {"size": 256 * MIB, "pages": 16, "reads": 20_000_000},
        lambda p: int(p["size"]),
        lambda p: 30 * int(p["reads"]),
        seeded=True,
    ),
}


def _value(name: str, text: str) -> int | str:
    if name == "graph":
        return str(graphs.parse(text))
    value = parse_size(text) if name in _SIZES else parse_count(text)
    least, most = (4096 if name in _SIZES else 1), (_MAX_THREADS if name == "threads" else 1 << 48)
    if not least <= value <= most:
        raise ValueError(f"must be from {least} to {most}")
    return value


def _parse(text: str, graph: str | None, command: Sequence[str], *, in_image: bool) -> Table:
    """Reads NAME or NAME:KEY=VALUE,KEY=VALUE."""
    name, _, rest = text.partition(":")
    given = dict(pair.partition("=")[::2] for pair in rest.split(",") if pair)
    table: Table = {"name": name, **{key: given.pop(key) for key in _COMMON if key in given}}
    if "skip" in table or "measure" in table:
        table.setdefault("region", "whole")
    if "." in name:
        return {"region": "whole", **suites.workload(name, given, graph), **table}
    if name == "program":
        if "user" in given:
            table["user"] = given.pop("user")
        if given:
            raise unknown("parameter of program", next(iter(given)), [*_COMMON, "user"])
        if in_image and command and not command[0].startswith(("./", "../", CHECK_PREFIX)):
            return {"region": "whole", "command": command, "parameters": {"from": "image"}, **table}
        return {"region": "whole", "command": _locate(command), **table}
    if name not in SHIPPED:
        raise unknown("workload", name, SHIPPED)

    parameters = dict(SHIPPED[name].defaults)
    if graph is not None and "graph" in parameters:
        given.setdefault("graph", graph)
    for key, value in given.items():
        if key not in parameters:
            raise unknown(f"parameter of {name}", key, [*parameters, *_COMMON])
        try:
            parameters[key] = _value(key, value)
        except ValueError as error:
            raise PccsimError(f"{name}: {key}: {error}") from None
    return {"region": SHIPPED[name].region, "parameters": parameters, **table}


def _locate(command: Sequence[str]) -> list[str]:
    if not command:
        raise PccsimError("give the program after --, as in: pccsim run -- ./my-program ARGS")
    if command[0].startswith(CHECK_PREFIX):
        return list(command)
    found = shutil.which(command[0])
    if not found:
        raise PccsimError(f"{command[0]} is not an executable file")
    return [str(Path(found).absolute()), *command[1:]]


def _host_limits() -> dict[str, tuple[int, ...]]:
    limits = {
        n: resource.getrlimit(getattr(resource, f"RLIMIT_{n.upper()}")) for n in get_args(Resource)
    }
    return limits | {"nofile": tuple(min(count, _MOST_FILES) for count in limits["nofile"])}


def _words(flag: str, text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise PccsimError(f"{flag} {text}: {str(error).lower()}") from None
    if not words:
        raise PccsimError(f'{flag} needs a command, as in {flag} "./client 10"')
    return words


def choose(
    texts: Sequence[str],
    graph: str | None,
    command: Sequence[str],
    programs: Sequence[str],
    attachments: Attachments,
    *,
    in_image: bool = False,
) -> list[Table]:
    """The fields of each Workload of a run.

    The workloads named `program` take the command after --, and then each of `programs`. If there
    is only one command, they all take it.
    """
    commands = [*filter(None, [command]), *(_words("--program", text) for text in programs)]
    named = sum(text.partition(":")[0] == "program" for text in texts)
    if named > len(commands) > 1:
        raise PccsimError(f"{named} workloads are named program, for {len(commands)} commands")
    if attachments and all(each[0].startswith(CHECK_PREFIX) for each in commands):
        raise PccsimError("--input, --output, --stdin and --env are for your own program, after --")
    chosen, turns = [], cycle(commands or [()])
    for text in [*texts, *["program"] * (len(commands) - named)] or ["bfs"]:
        own = next(turns) if text.partition(":")[0] == "program" else ()
        chosen.append(table := _parse(text, graph, own, in_image=in_image))
        if own and not own[0].startswith(CHECK_PREFIX):
            table |= attachments.table(() if in_image else own)
        if "command" in table and not table["command"][0].startswith(CHECK_PREFIX):
            table["limits"] = _host_limits()
    if graph is not None and not any("graph" in t.get("parameters", ()) for t in chosen):
        raise PccsimError("--graph is given, but no workload here takes a graph")
    return chosen


def client(text: str, attachments: Attachments, *, in_image: bool = False) -> Table:
    """The fields of the Workload for --client. It shares the programs' inputs and environment."""
    shared = replace(attachments, outputs=(), stdin=None)
    (table,) = choose((), None, _words("--client", text), (), shared, in_image=in_image)
    return table


def total(workloads: Sequence[Workload], estimate: str) -> int | None:
    """The sum of `memory` or `instructions`, unless a workload is a user's own."""
    if estimate == "instructions" and any(workload.measure for workload in workloads):
        return workloads[0].measure
    if any(workload.command for workload in workloads):
        return None
    return sum(getattr(SHIPPED[w.name], estimate)(w.parameters) for w in workloads)
