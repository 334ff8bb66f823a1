"""A workload as the guest runs it: files to share, and a command."""

from dataclasses import dataclass, field
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from pccsim import graphs
from pccsim.build import native
from pccsim.config.settings import Workload
from pccsim.errors import PccsimError, unknown
from pccsim.workloads import CHECK_PREFIX, SHIPPED

SHARED = "/host/in"


@dataclass
class Program:
    argv: list[str] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    """Host files, by their path below SHARED."""

    def share(self, name: str, path: Path) -> str:
        self.files[name] = path
        return f"{SHARED}/{name}"


def _check_runnable(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            elf = ELFFile(stream)
            machine = elf["e_machine"]
            dynamic = any(segment["p_type"] == "PT_INTERP" for segment in elf.iter_segments())
    except ELFError:
        machine, dynamic = None, False
    if machine != "EM_X86_64":
        raise PccsimError(f"{path} is not an x86-64 Linux program")
    if dynamic:
        raise PccsimError(f"{path} needs shared libraries, and the guest has none; link it -static")


def _executable(workload: Workload) -> Path:
    name = workload.command[0] if workload.command else CHECK_PREFIX + workload.name
    if not name.startswith(CHECK_PREFIX):
        _check_runnable(Path(name))
        return Path(name)
    ours = {CHECK_PREFIX + path.name: path for path in native.guest().iterdir()}
    if name not in ours:
        raise unknown("program", name, ours)
    return ours[name]


def prepare(workload: Workload, index: int, seed: int) -> Program:
    program = Program()
    executable = _executable(workload)
    program.argv = [program.share(f"{index}/{executable.name}", executable), *workload.command[1:]]
    if workload.command:
        return program
    shipped = SHIPPED[workload.name]
    for name in shipped.defaults:
        value = str(workload.parameters[name])
        if name == "graph":
            value = program.share(f"{index}/graph", graphs.parse(value).file(seed))
        program.argv.append(value)
    if shipped.seeded:
        program.argv.append(str(seed + index))
    return program
