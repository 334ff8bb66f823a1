"""Makes workloads of benchmark suites, which configs/suites describes and users bring."""

import os
from pathlib import Path

from pydantic import Field, ValidationError

from pccsim.config.values import Group, Size, Text
from pccsim.inputs import graphs, speccmds
from pccsim.inputs.attachments import WORKING_FOLDER
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import SOURCES
from pccsim.support.toml_files import Table, read_toml
from pccsim.support.units import MIB

_FOLDER = SOURCES / "configs" / "suites"


class Benchmark(Group):
    """In any text, {NAME} stands for a parameter."""

    program: str = ""
    """Its path below the user's folder, or empty if that folder is a SPEC run directory."""
    arguments: tuple[str, ...] = ()
    graph_format: str | None = None
    inputs: tuple[str, ...] = ()
    """Files below the user's folder, which appear in the working folder."""
    outputs: tuple[str, ...] = ()
    memory: Size | None = None
    bytes_per_edge: int = 0
    bytes_per_vertex: int = 0
    parameters: dict[str, Text] = Field(default_factory=dict)


class Switch(Group):
    """What a parameter that is 0 or 1 adds when it is 1."""

    arguments: tuple[str, ...] = ()
    stdout: str | None = None


class Suite(Group):
    description: str
    parameters: dict[str, Text] = Field(default_factory=dict)
    environment: dict[str, str] = Field(default_factory=dict)
    switches: dict[str, Switch] = Field(default_factory=dict)
    benchmarks: dict[str, Benchmark]
    """The one named * serves any other name."""


def shipped() -> dict[str, Suite]:
    return {path.stem: _read(path) for path in sorted(_FOLDER.glob("*.toml"))}


def _read(path: Path) -> Suite:
    try:
        return Suite.model_validate(read_toml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise PccsimError(f"{path}: {place}: {problem['msg']}") from None


def _find(name: str, file: str | None) -> tuple[Suite, Benchmark]:
    suite_name, _, short = name.partition(".")
    known = {suite_name: _read(Path(file).expanduser())} if file else shipped()
    if suite_name not in known:
        raise unknown("suite", suite_name, known)
    suite = known[suite_name]
    benchmark = suite.benchmarks.get(short) or suite.benchmarks.get("*")
    if benchmark is None:
        raise unknown(f"benchmark of {suite_name}", short, suite.benchmarks)
    return suite, benchmark


def _existing(folder: Path, name: str) -> Path:
    if not (folder / name).exists():
        raise PccsimError(f"{folder / name} does not exist; dir= must name the suite's folder")
    return folder / name


def _is_on(values: dict[str, str], name: str) -> bool:
    if values.get(name, "0") not in ("0", "1"):
        raise PccsimError(f"{name} must be 0 or 1")
    return values.get(name) == "1"


def _described(suite: Suite, benchmark: Benchmark, folder: Path, values: dict[str, str]) -> Table:
    def fill(text: str) -> str:
        try:
            return text.format_map(values)
        except (KeyError, ValueError, IndexError) as error:
            raise PccsimError(f"the suite's {text!r} names no parameter: {error}") from None

    on = [switch for name, switch in suite.switches.items() if _is_on(values, name)]
    program = _existing(folder, fill(benchmark.program))
    if not program.is_file() or not os.access(program, os.X_OK):
        raise PccsimError(f"{program} is not an executable file")
    inputs = [_existing(folder, fill(name)) for name in benchmark.inputs]
    arguments = [*benchmark.arguments, *(word for switch in on for word in switch.arguments)]
    return {
        "command": [str(program), *map(fill, arguments)],
        "inputs": {f"{WORKING_FOLDER}/{path.name}": str(path) for path in inputs},
        "outputs": list(map(fill, benchmark.outputs)),
        "environment": {name: fill(value) for name, value in suite.environment.items()},
        "expected": [{"output": "-", "pattern": s.stdout} for s in on if s.stdout],
    }


def workload(name: str, given: dict[str, str], graph: str | None) -> Table:
    """The fields of a Workload, for SUITE.BENCHMARK."""
    suite, benchmark = _find(name, given.pop("suite", None))
    values = {"dir": "", **suite.parameters, **benchmark.parameters}
    for key in given:
        if key not in values:
            raise unknown(f"parameter of {name}", key, values)
    values |= {**({"graph": graph} if graph and "graph" in values else {}), **given}
    if not values["dir"]:
        raise PccsimError(f"pccsim ships no binaries of {name}; give yours as {name}:dir=FOLDER")
    folder = Path(os.path.normpath(Path(values["dir"]).expanduser().absolute()))
    table = (
        _described(suite, benchmark, folder, values)
        if benchmark.program
        else speccmds.workload(folder, values.get("command", "0"), alone=_is_on(values, "alone"))
    )
    table["memory"] = benchmark.memory
    if benchmark.graph_format:
        chosen = graphs.parse(values["graph"])
        vertices, edges = graphs.size(chosen)
        table["parameters"] = {"graph": str(chosen), "graph_format": benchmark.graph_format}
        arrays = edges * benchmark.bytes_per_edge + vertices * benchmark.bytes_per_vertex
        table["memory"] = arrays + 32 * MIB
    return table
