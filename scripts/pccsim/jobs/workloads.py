"""The part of a job that shows the guest the host's files, and starts the workloads."""

import posixpath
import resource
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from pccsim.config.settings import Workload
from pccsim.features import Setup
from pccsim.guest import disk, outputs, programs
from pccsim.guest.host_tree import HostTree
from pccsim.guest.script import DRIVER, Job, Script, write
from pccsim.inputs.attachments import WORKING_FOLDER

SERIAL_PORT = "/dev/ttyS0"


def _mask(numbers: Iterable[int]) -> str:
    return str(sum(1 << number for number in set(numbers)))


def _spawn(setup: Setup, program: programs.Program) -> list[str]:
    config = setup.config
    workload, environment = config.started[program.index], dict(program.environment)
    cores = workload.cores or config.os.cpu_bind or range(config.machine.cores)
    if workload is config.client:
        cores = (config.machine.cores - 1,)
    else:
        for feature in setup.features:
            environment |= feature.environment(program)
    return [
        "spawn",
        _mask(cores),
        config.os.mem_mode,
        _mask(workload.nodes or config.os.mem_bind or ()),
        program.folder,
        program.stdin,
        program.argv[0],
        str(len(environment)),
        *(f"{name}={value}" for name, value in environment.items()),
        *program.argv,
    ]


def _launch(workload: Workload, program: programs.Program) -> Script:
    """What init is to know of the workload that it starts next."""
    script = [["user", *map(str, program.user)]] if program.user else []
    script += [["status", str(workload.status)]] if workload.status else []
    for name, limits in workload.limits.items():
        script.append(["limit", *map(str, (getattr(resource, f"RLIMIT_{name.upper()}"), *limits))])
    return script


def _show_files(job: Job, prepared: Sequence[programs.Program], tree: HostTree) -> None:
    """Mounts the host's files in the guest. A mount hides what was under it, so order matters."""
    job.system_folders = sorted(map(str, tree.folders))
    for number, folder in enumerate(job.system_folders):
        job.load.append(
            ["overlay", f"{programs.SHARED}/system/{number}", folder, f"system{number}"]
        )
    for program in prepared:
        if program.tree:
            job.load.append(["overlay", program.tree, program.folder, str(program.index)])
            job.finish.append(["keep-changes", str(program.index)])
    for number, file in enumerate(sorted(tree.files)):
        job.files[f"code/{number}"] = file
        job.load.append(["bind", f"{programs.SHARED}/code/{number}", str(file)])
    job.load += [["link", target, str(path)] for path, target in sorted(tree.links.items())]
    folders = {*tree.passed, *(folder for program in prepared for folder in program.folders)}
    job.load += [["mkdir", str(folder)] for folder in sorted(folders)]
    job.files |= {name: path for program in prepared for name, path in program.files.items()}
    inputs = {path: shared for program in prepared for path, shared in program.inputs.items()}
    job.load += [["bind", shared, path] for path, shared in inputs.items()]

    # A command may also call the working folder /work, unless something else is there.
    paths = [*tree.folders, *tree.files, *tree.links, *folders, *map(PurePosixPath, inputs)]
    working = [program.folder for program in prepared if not program.ours]
    if working and not any(path.is_relative_to(WORKING_FOLDER) for path in paths):
        job.load.append(["link", working[0], WORKING_FOLDER])


def start(setup: Setup, job: Job, *, interactive: bool) -> None:
    config = setup.config
    prepared, tree = programs.prepare(config)
    first = config.workloads[0]
    job.load.append(["region", first.region, str(0 if interactive else config.limits.idle_seconds)])
    if first.skip or first.measure:
        job.load.append(["count", str(first.skip), str(first.measure)])
    if interactive:
        prepared[0].stdin = SERIAL_PORT
    if config.image:
        job.files["image"] = Path(config.image)
        offset = disk.root_offset(Path(config.image))
        job.load.append(["image", f"{programs.SHARED}/image", str(offset)])
    _show_files(job, prepared, tree.reduced())
    for number, path in enumerate(outputs.named(config).values()):
        job.load.append(write(DRIVER + "output_add", PurePosixPath(path).name))
        job.finish.append(["keep", f"output.{number}", path])
    for workload, program in zip(config.started, prepared, strict=True):
        # What the commands before it have written is no leftover.
        leftovers = workload.outputs if workload.before else workload.leftovers
        job.load += [["remove", posixpath.join(workload.folder, name)] for name in leftovers]
        job.load += [["client"]] * (workload is config.client)
        job.load += [*_launch(workload, program), _spawn(setup, program)]
