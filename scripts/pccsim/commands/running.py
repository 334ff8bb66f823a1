"""The commands that simulate one workload: run, compare, rerun and shell."""

from pathlib import Path
from typing import Annotated

import typer

from pccsim import api
from pccsim.commands import options as o
from pccsim.commands import tables
from pccsim.config import policies
from pccsim.engines import interactive
from pccsim.results.files import read_json
from pccsim.runs import compare as comparing
from pccsim.runs import fitting


def _show(result: api.Result) -> None:
    print(f"{policies.label(result.config.policy)}: {comparing.caption(result.config)}")
    tables.summary(result.run)
    if result.config.policy == "base":
        tables.advice(result.folder)
    tables.warnings(warning.message for warning in result.run.warnings)
    print(f"Everything is in {result.folder / 'result.json'}")


def _show_comparison(out: Path) -> None:
    summary = read_json(out / "compare.json", "comparison")
    print(f"{summary['caption']}\n{summary['setup']}")
    tables.comparison(summary["rows"])
    tables.advice(out / "base")
    tables.warnings(summary["warnings"])
    print(f"The plot is {out / 'compare.svg'}, beside compare.csv and each run's folder.")


def run(
    command: o.Command = None,
    engine: o.Engine = None,
    gem5: o.Gem5 = None,
    machine: o.Machine = "haswell",
    policy: o.Policy = "pcc",
    workload: o.Workloads = None,
    programs: o.Programs = None,
    client: o.Client = None,
    graph: o.Graph = None,
    texts: o.Settings = None,
    sample: o.Sample = False,
    inputs: o.Inputs = None,
    outputs: o.Outputs = None,
    stdin: o.Stdin = None,
    env: o.Env = None,
    image: o.Image = None,
    tracker: o.Tracker = None,
    mmu: o.Mmu = None,
    kernel_tree: o.KernelTree = None,
    debug_kernel: o.DebugKernel = False,
    gem5_script: o.Script = None,
    gem5_param: o.Params = None,
    out: o.Out = None,
    gdb: o.Gdb = False,
) -> None:
    """Run a workload under one policy."""
    given = dict(locals())
    config = o.config_of(given, policy, o.settings_of(given))
    _show(api.run(config, out or o.new_folder(policies.label(policy)), gem5=gem5, gdb=gdb))


def compare(
    command: o.Command = None,
    engine: o.Engine = None,
    gem5: o.Gem5 = None,
    machine: o.Machine = "haswell",
    policy: Annotated[
        list[str] | None,
        typer.Option(help=f"Repeat it, or use commas. Default: {','.join(comparing.POLICIES)}."),
    ] = None,
    workload: o.Workloads = None,
    programs: o.Programs = None,
    client: o.Client = None,
    graph: o.Graph = None,
    texts: o.Settings = None,
    sample: o.Sample = False,
    inputs: o.Inputs = None,
    outputs: o.Outputs = None,
    stdin: o.Stdin = None,
    env: o.Env = None,
    image: o.Image = None,
    tracker: o.Tracker = None,
    mmu: o.Mmu = None,
    kernel_tree: o.KernelTree = None,
    debug_kernel: o.DebugKernel = False,
    gem5_script: o.Script = None,
    gem5_param: o.Params = None,
    out: o.Out = None,
    jobs: o.Jobs = None,
) -> None:
    """Run a workload under several policies, as a table and a plot.

    Memory is 90% fragmented unless os.budget or os.fragmentation is set. For your own program,
    pcc.interval and machine.memory are chosen to suit it, unless you set them.
    """
    given = dict(locals())
    settings = o.settings_of(given)
    # A file's name may hold a comma.
    lists = (
        [text] if Path(text).is_file() else text.split(",") for text in policy or comparing.POLICIES
    )
    names = [name.strip() for each in lists for name in each]
    configs = [o.config_of(given, n, comparing.settings_for(n, names, settings)) for n in names]
    out = out or o.new_folder("compare")
    try:
        api.compare(configs, out, gem5=gem5, jobs=jobs, fit=fitting.left_open(machine, settings))
    except comparing.PoliciesFailedError as error:
        if any(row["status"] == "ok" for row in error.rows):
            _show_comparison(out)
        raise
    _show_comparison(out)


def rerun(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    gem5: o.Gem5 = None,
    out: o.Out = None,
    gdb: o.Gdb = False,
) -> None:
    """Run a result's settings again."""
    _show(api.rerun(folder, out or o.new_folder("rerun"), gem5=gem5, gdb=gdb))


def shell(
    engine: Annotated[str, typer.Option(help="gem5 or qemu.")] = "qemu",
    gem5: o.Gem5 = None,
    machine: o.Machine = "haswell",
    policy: o.Policy = "pcc",
    texts: o.Settings = None,
    inputs: o.Inputs = None,
    image: o.Image = None,
    tracker: o.Tracker = None,
    mmu: o.Mmu = None,
    kernel_tree: o.KernelTree = None,
    debug_kernel: o.DebugKernel = False,
    out: o.Out = None,
    gdb: o.Gdb = False,
) -> None:
    """Get a prompt in the guest, with the policy running."""
    given = dict(locals())
    settings = o.settings_of(given)
    given |= {"command": api.shell_command(settings), "env": [f"PS1={interactive.PROMPT}"]}
    config = o.config_of(given, policy, settings)
    _show(api.shell(config, out or o.new_folder("shell"), gem5=gem5, gdb=gdb))
