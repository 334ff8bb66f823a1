"""A workload as the guest runs it: files to share, and a command."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pccsim import graphs
from pccsim.build import native
from pccsim.config.attachments import WORKING_FOLDER
from pccsim.config.settings import Config, Workload
from pccsim.errors import unknown
from pccsim.guest import elf
from pccsim.workloads import CHECK_PREFIX, SHIPPED

SHARED = "/host/in"
_IMAGE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class Program:
    index: int
    argv: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    folder: str = "/host/out"
    stdin: str = "/dev/null"
    files: dict[str, Path] = field(default_factory=dict)
    """Host files, by their path below SHARED."""
    links: dict[str, str] = field(default_factory=dict)
    """Guest paths, and the shared files that they lead to."""
    folders: set[PurePosixPath] = field(default_factory=set)
    """Guest folders that must exist."""
    ours: bool = True

    def share(self, name: str, path: Path) -> str:
        self.files[f"{self.index}/{name}"] = path
        return f"{SHARED}/{self.index}/{name}"

    def place(self, guest_path: str, path: Path) -> None:
        """Shows a host file or folder, read-only, at a path in the guest."""
        self.links[guest_path] = self.share(f"inputs/{len(self.links)}", path)
        self.folders.update(PurePosixPath(guest_path).parents)


def _ours(program: Program, name: str) -> str:
    ours = {CHECK_PREFIX + path.name: path for path in native.guest().iterdir()}
    if name not in ours:
        raise unknown("program", name, ours)
    return program.share(ours[name].name, ours[name])


def _shipped(program: Program, workload: Workload, seed: int) -> None:
    shipped = SHIPPED[workload.name]
    program.argv = [_ours(program, CHECK_PREFIX + workload.name)]
    for name in shipped.defaults:
        value = str(workload.parameters[name])
        if name == "graph":
            file = graphs.for_guest(graphs.parse(value), seed, weighted=shipped.weighted)
            value = program.share("graph", file)
        program.argv.append(value)
    if shipped.seeded:
        program.argv.append(str(seed + program.index))


def _bring(program: Program, executable: Path, *, libraries: bool) -> None:
    program.argv[0] = program.share(f"bin/{executable.name}", executable)
    needs = elf.needs(executable)
    if needs.loader and libraries:
        program.place(needs.loader, Path(needs.loader).resolve())
        for name, library in needs.libraries.items():
            program.share(f"lib/{name}", library)
        program.environment["LD_LIBRARY_PATH"] = f"{SHARED}/{program.index}/lib"


def _users_own(program: Program, workload: Workload, config: Config) -> None:
    program.argv, program.folder, program.ours = list(workload.command), WORKING_FOLDER, False
    program.folders.add(PurePosixPath(WORKING_FOLDER))
    if config.image:
        program.environment["PATH"] = _IMAGE_PATH
    if workload.parameters.get("from") != "image":
        _bring(program, Path(workload.command[0]), libraries=not config.image)
    if graph := workload.parameters.get("graph"):
        kind = str(workload.parameters["graph_format"])
        file = graphs.for_gap(graphs.parse(str(graph)), config.seed, kind)
        program.place(f"{WORKING_FOLDER}/graph.{kind}", file)
    for guest_path, path in workload.inputs.items():
        program.place(guest_path, Path(path))
    for output in workload.outputs:
        program.folders.update(PurePosixPath(WORKING_FOLDER, output).parents)
    if workload.stdin:
        program.stdin = program.share("stdin", Path(workload.stdin))
    for name, value in workload.environment.items():
        ours = program.environment.get(name)
        program.environment[name] = f"{value}:{ours}" if ours else value


def prepare(config: Config, index: int) -> Program:
    program, workload = Program(index), config.workloads[index]
    if not workload.command:
        _shipped(program, workload, config.seed)
    elif workload.command[0].startswith(CHECK_PREFIX):
        program.argv = [_ours(program, workload.command[0]), *workload.command[1:]]
    else:
        _users_own(program, workload, config)
    return program
