"""Turns a study's points into runs. Each run is named by a hash of all that affects it."""

from collections.abc import Iterable
from contextlib import chdir
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pccsim.build import gem5, kernel, qemu
from pccsim.config import policies
from pccsim.config.declarations import defaults, files_of, settings_of
from pccsim.config.settings import Config
from pccsim.guest import programs, system_files
from pccsim.inputs import graphs
from pccsim.inputs.attachments import Attachments
from pccsim.inputs.graph_files import GraphFile
from pccsim.runs.choices import configure
from pccsim.studies import study as studies
from pccsim.studies.study import CHOICES, Study
from pccsim.support import cache
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import SOURCES
from pccsim.support.toml_files import Table

# Base and ideal ignore these settings, so one run of each serves all points that differ in them.
_POLICY_ONLY = (
    "label",
    "pcc.",
    "tracker.",
    "knobs.",
    "adaptive.",
    "hawkeye.",
    "ingens.",
    "quicksilver.",
    "trident.",
    "mthp.",
    "hugetlb.",
    "os.fault",
    "os.budget",
    "os.start",
    "os.regions_to_promote",
    "os.promot",
    "os.demotion",
    "os.giant",
)
# A baseline also goes without these: pressure on memory, and the remedies that are not policies.
_NOT_IN_BASELINES = (
    *("os.fragment", "os.margin", "os.allocator", "os.prudence", "os.page_tables", "mmu."),
    *("vm.host_pages", "vm.hypercall", "vm.budget", "vm.fragmentation", "vm.host_tables"),
    "vm.exchange",
)
_OPEN_ENDED = ("knobs.", "tracker.settings.", "mmu.settings.", "machine.")
# A run's key covers all of our code but the folders that only start runs or present them.
_PACKAGE = Path(__file__).parents[1]
_PRESENTING = ("commands", "replay", "reports", "studies", "validation", "_sources", "__pycache__")
_SIMULATED = (
    "model qemu-ext gem5-ext guest-kernel disk-images configs/gem5 configs/attach examples/mmu"
)


@dataclass(frozen=True)
class Point:
    values: Table
    """Where the point lies on the study's axes."""
    run: str
    baselines: dict[str, str]


def _words(name: str, value: object) -> list[str]:
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise PccsimError(f"{name} must be text in quotes, or a list of such")
    return list(map(str, words))


def _config(values: Table, binary: Path | None) -> Config:
    words = {n: _words(n, v) for n, v in values.items() if n in CHOICES and n != "sample"}
    if not isinstance(values.get("sample", False), bool):
        raise PccsimError("sample must be true or false")

    def one(name: str) -> str | None:
        if len(words.get(name, [""])) != 1:
            raise PccsimError(f"{name} takes one value; put a list of them in [grid]")
        return words.get(name, [""])[0] or None

    inputs, outputs, env = (words.get(name, []) for name in ("inputs", "outputs", "env"))
    return configure(
        engine=one("engine"),
        gem5=binary,
        policy=one("policy") or "pcc",
        machine=one("machine") or "haswell",
        workload=words.get("workload", []),
        graph=one("graph"),
        command=words.get("command", []),
        attachments=Attachments(inputs, outputs, one("stdin"), env),
        sample=values.get("sample", False),
        settings={name: value for name, value in values.items() if name not in CHOICES},
    )


def _files(config: Config) -> list[Path]:
    """The user's files that the run reads."""
    named: list[str | None] = [*map(str, files_of(config).values())]
    for workload in config.workloads:
        named += [*workload.command[:1], *workload.inputs.values(), workload.stdin]
        named += [expected.file for expected in workload.expected]
        if text := workload.parameters.get("graph"):
            graph = graphs.parse(str(text))
            named += [str(graph.path)] if isinstance(graph, GraphFile) else []
        if not config.image and "".join(workload.command[:1]).startswith("/"):
            named += map(str, programs.code_of(workload))
    paths = [Path(name) for name in named if name and name.startswith("/") and Path(name).exists()]
    return [*paths, *filter(None, [policies.find(config.policy).file])]


class Keys:
    def __init__(self, binary: Path | None) -> None:
        self._binary = binary
        python = [f for f in sorted(_PACKAGE.iterdir()) if f.is_dir() and f.name not in _PRESENTING]
        self._ours = cache.digest(python, [SOURCES / name for name in _SIMULATED.split()])
        self._tools = lru_cache(self._find_tools)

    def _find_tools(self, engine: str, source: str | None, *, with_qemu: bool) -> str:
        simulator = engine == "gem5" and gem5.find(self._binary).binary
        linux = kernel.origin_of(Path(source) if source else None)
        return cache.digest(simulator, with_qemu and qemu.find().version(), linux)

    def of(self, config: Config) -> str:
        with_qemu = "qemu" in (config.engine, config.gem5.load) or config.sample.method == "handoff"
        tools = self._tools(config.engine, config.kernel.source, with_qemu=with_qemu)
        return cache.digest(config.model_dump(mode="json"), _files(config), tools, self._ours)


def _check_names(names: Iterable[str]) -> None:
    known = [*CHOICES, *(setting.name for setting in settings_of(defaults()))]
    for name in names:
        if name not in known and not name.startswith(_OPEN_ENDED):
            raise unknown("key", name, known)


def expand(
    study: Study, path: Path, binary: Path | None, out: Path | None = None
) -> tuple[list[Point], dict[str, Config]]:
    """The points, baselines first, and their runs by key. Paths start at the study's folder.

    If a run in `out` used host files that have changed since, its point gets a new key.
    """
    done = out and out.absolute() / "runs"
    wanted = studies.points(study, path)
    configs: dict[str, Config] = {}
    known: dict[str, str] = {}
    binary = binary and binary.absolute()
    keys = Keys(binary)

    def key_of(values: Table) -> str:
        if values.get("policy") in ("base", "ideal"):
            values = {n: v for n, v in values.items() if not n.startswith(_POLICY_ONLY)}
        if (text := repr(sorted(values.items()))) not in known:
            config = _config(values, binary)
            key = keys.of(config)
            known[text] = system_files.current_key(done, key) if done else key
            configs[known[text]] = config
        return known[text]

    def as_baseline(values: Table, policy: str) -> Table:
        dropped = _POLICY_ONLY + _NOT_IN_BASELINES
        return {n: v for n, v in values.items() if not n.startswith(dropped)} | {"policy": policy}

    baselines: dict[str, Point] = {}
    points = []
    try:
        with chdir(path.parent):
            _check_names({name for values in (study.common, *wanted) for name in values})
            for own in wanted:
                values = study.common | own
                theirs = {str(name): key_of(as_baseline(values, name)) for name in study.baselines}
                for name, key in theirs.items():
                    baselines.setdefault(key, Point(as_baseline(own, name), key, theirs))
                points.append(Point(own, key_of(values), theirs))
    except PccsimError as error:
        raise PccsimError(f"{path}: {error}") from None
    for point in points:
        baselines.pop(point.run, None)
    return [*baselines.values(), *points], configs
