"""Commands that show what there is, and that build things to run on."""

from pathlib import Path
from typing import Annotated

import typer

from pccsim import __version__
from pccsim.build import bundle
from pccsim.build import image as imaging
from pccsim.commands import doctor as examining
from pccsim.commands import options as o
from pccsim.commands import tables
from pccsim.config import files, policies
from pccsim.config.declarations import settings_of
from pccsim.inputs import suites, workloads
from pccsim.runs.resolve import resolve
from pccsim.support.units import parse_size


def settings(machine: o.Machine = "haswell") -> None:
    """Show every setting and its default."""
    found = settings_of(resolve(machine=machine))
    rows = ([s.name, s.text, s.unit, s.stage.name.lower(), s.help] for s in found)
    tables.show(["setting", "default", "unit", "first stage", "meaning"], rows)


def list_choices() -> None:
    """Show the policies, machines and workloads."""
    tables.show(["policy", ""], ([n, p.summary] for n, p in policies.POLICIES.items()))
    print()
    machines = ([name, files.machine_table(name)["description"]] for name in files.presets())
    tables.show(["machine", ""], machines)
    print()
    shipped = (
        [name, w.summary, ",".join(f"{key}={value}" for key, value in w.defaults.items())]
        for name, w in workloads.SHIPPED.items()
    )
    tables.show(["workload", "", "parameters"], shipped)
    print()
    known = ([n, s.description, " ".join(s.benchmarks)] for n, s in suites.shipped().items())
    tables.show(["suite", "", "benchmarks"], known)


def doctor(
    gem5: o.Gem5 = None,
    self_check: Annotated[
        bool, typer.Option("--self-check", help="Also try gem5 on short runs with known results.")
    ] = False,
) -> None:
    """Check this computer and the configured gem5."""
    rows = examining.examine(gem5, self_check=self_check)
    tables.show([f"pccsim {__version__}", "", ""], rows)
    if any(verdict != "ok" for _, verdict, _ in rows):
        raise typer.Exit(1)


def image(
    out: Annotated[Path, typer.Option(help="The new image.")],
    package: Annotated[list[str] | None, typer.Option(help="A Debian package; repeat it.")] = None,
    file: Annotated[
        list[str] | None, typer.Option(metavar="PATH:/GUEST/PATH", help="A file or folder to add.")
    ] = None,
    setup: Annotated[Path | None, typer.Option(help="A shell script to run in it last.")] = None,
    size: Annotated[int, typer.Option(parser=parse_size, metavar="SIZE")] = 2 << 30,
    mirror: Annotated[str | None, typer.Option(help="Default: the one that apt uses.")] = None,
) -> None:
    """Build a Debian disk image with Packer."""
    imaging.build(out, package or [], file or [], setup, size, mirror)
    print(f"Run its programs with: pccsim run --image {out} -- PROGRAM")


def prepare(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    gem5: o.Gem5 = None,
    kernel_tree: o.KernelTree = None,
    debug_kernel: o.DebugKernel = False,
    image: Annotated[list[Path] | None, typer.Option(help="A disk image to take along.")] = None,
) -> None:
    """Make a bundle that runs on a cluster with no root, apt or network."""
    source = kernel_tree and kernel_tree.expanduser().resolve()
    launcher = bundle.prepare(out, gem5, source, image or [], debug=debug_kernel)
    print(f"Copy {launcher.parent} anywhere, and run the pccsim in it.")
