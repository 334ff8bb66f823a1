"""Turns each workload into a command for the guest, and the host's files that it needs."""

import os
import pwd
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pccsim.build import native
from pccsim.config.machine import TOP_LEVEL
from pccsim.config.settings import Config, Workload
from pccsim.guest import elf, host_commands
from pccsim.guest.host_tree import SYSTEM_FOLDERS, HostTree
from pccsim.inputs import graphs
from pccsim.inputs.workloads import CHECK_PREFIX, SHIPPED
from pccsim.support.errors import PccsimError, unknown

SHARED = "/host/in"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_HOME = "/tmp/home"
_MAX_INTERPRETERS = 5


@dataclass
class Program:
    index: int
    argv: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    folder: str = "/host/out"
    stdin: str = "/dev/null"
    files: dict[str, Path] = field(default_factory=dict)
    """Host files, by their path below SHARED."""
    inputs: dict[str, str] = field(default_factory=dict)
    """Guest paths, and the shared files that are to be seen there."""
    folders: set[PurePosixPath] = field(default_factory=set)
    """Guest folders that must exist."""
    tree: str | None = None
    """The shared folder that its working folder starts as a copy of."""
    ours: bool = True
    user: tuple[int, int] | None = None

    def share(self, name: str, path: Path) -> str:
        self.files[f"{self.index}/{name}"] = path
        return f"{SHARED}/{self.index}/{name}"

    def place(self, guest_path: str, path: Path) -> None:
        """Shows a host file or folder, read-only, at a path in the guest."""
        self.inputs[guest_path] = self.share(f"inputs/{len(self.inputs)}", path)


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


def ids_of(name: str) -> tuple[int, int]:
    if name.isdecimal():
        return int(name), int(name)
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        raise PccsimError(f"user={name}: this computer has no such user") from None
    return user.pw_uid, user.pw_gid


def _bring_libraries(program: Program, executable: Path, tree: HostTree, level: int) -> None:
    """The guest gets only those folders of the host's LD_LIBRARY_PATH that supply a library."""
    given = program.environment.get("LD_LIBRARY_PATH", "").split(":")
    hosts = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    needs = elf.needs(executable, ":".join(filter(None, given + hosts)), level)
    for path in filter(None, [needs.loader, *needs.libraries]):
        tree.add_file(Path(path))
    suppliers = {library.parent for library in needs.libraries}
    if used := [name for name in hosts if name and Path(name).absolute() in suppliers]:
        program.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, given + used))


def _through_env(program: Program, workload: Workload, script: Path, words: list[str]) -> Path:
    """Finds the interpreter as #!/usr/bin/env would on the host, and adds it to PATH."""
    name = next((w for w in words if not w.startswith("-") and "=" not in w), "")
    found = shutil.which(name, path=workload.environment.get("PATH"))
    if not found:
        raise PccsimError(f"{script} needs the interpreter {name!r}, which is not on PATH")
    if found != shutil.which(name, path=program.environment["PATH"]):
        program.environment["PATH"] = f"{Path(found).parent}:{program.environment['PATH']}"
    return Path(found).absolute()


def _bring(program: Program, workload: Workload, tree: HostTree, level: int) -> None:
    """Shows the guest all that it takes to start the program as the host would."""
    for folder in SYSTEM_FOLDERS:
        tree.add_folder(Path(folder))
    executable = Path(workload.command[0])
    for _ in range(_MAX_INTERPRETERS):
        tree.add_program(executable, Path(workload.folder))
        if not (words := elf.interpreter(executable)):
            _bring_libraries(program, executable, tree, level)
            return
        script, executable = executable, Path(workload.folder, words[0])
        if not executable.is_file():
            raise PccsimError(f"{script} needs the interpreter {words[0]}, which is not here")
        if executable.name == "env":
            executable = _through_env(program, workload, script, words[1:])
    raise PccsimError(f"{workload.command[0]} names interpreters that are all scripts themselves")


def _bring_into_image(program: Program, workload: Workload, level: int) -> None:
    if "PATH" in workload.environment:
        program.environment["PATH"] += f":{_PATH}"
    if workload.parameters.get("from") != "image":
        executable = Path(workload.command[0])
        if not elf.interpreter(executable):
            elf.check(executable, level)
        program.argv[0] = os.path.normpath(executable)
        program.place(program.argv[0], executable)


def _users_own(program: Program, workload: Workload, config: Config, tree: HostTree) -> None:
    program.argv, program.folder, program.ours = list(workload.command), workload.folder, False
    program.environment = {"PATH": _PATH, "HOME": _HOME, **workload.environment}
    program.user = ids_of(workload.user) if workload.user else None
    program.folders |= {PurePosixPath(workload.folder), PurePosixPath(_HOME)}
    if workload.tree:
        program.tree = program.share("tree", host_commands.starting_tree(workload))
    if config.image:
        _bring_into_image(program, workload, config.machine.level)
    else:
        _bring(program, workload, tree, config.machine.level)
    if graph := workload.parameters.get("graph"):
        kind = str(workload.parameters["graph_format"])
        file = graphs.for_gap(graphs.parse(str(graph)), config.seed, kind)
        program.place(f"{workload.folder}/graph.{kind}", file)
    for guest_path, path in workload.inputs.items():
        program.place(guest_path, Path(path))
    program.folders.update(PurePosixPath(workload.folder, name).parent for name in workload.outputs)
    if workload.stdin:
        program.stdin = program.share("stdin", Path(workload.stdin))


def prepare(config: Config) -> tuple[list[Program], HostTree]:
    prepared, tree = [], HostTree()
    for index, workload in enumerate(config.started):
        prepared.append(program := Program(index))
        if not workload.command:
            _shipped(program, workload, config.seed)
        elif workload.command[0].startswith(CHECK_PREFIX):
            program.argv = [_ours(program, workload.command[0]), *workload.command[1:]]
        else:
            _users_own(program, workload, config, tree)
    return prepared, tree


def code_of(workload: Workload) -> list[Path]:
    """The host's files that start a user's program: itself, its interpreter and their libraries."""
    tree = HostTree()
    _bring(
        Program(0, environment={"PATH": _PATH, **workload.environment}), workload, tree, TOP_LEVEL
    )
    return sorted(tree.files)
