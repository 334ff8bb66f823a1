"""The `pccsim graph` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pccsim.inputs import graphs
from pccsim.support.errors import PccsimError

app = typer.Typer(
    help="Make, convert and inspect graphs.", no_args_is_help=True, rich_markup_mode=None
)

Source = Annotated[
    str,
    typer.Argument(
        metavar="GRAPH",
        help="kron:SCALE, uniform:SCALE or a file. Keys after a file's name say how to read it, "
        "as in edges.csv:from=2:to=3; see docs/graphs.md.",
    ),
]
Target = Annotated[Path, typer.Argument(metavar="FILE", help="A new .sg, .wsg, .csr, .el or .wel.")]
Seed = Annotated[int, typer.Option(min=0, max=(1 << 32) - 1, help="For a generated graph.")]


@app.command()
def generate(
    recipe: Annotated[str, typer.Argument(help="kron:SCALE[:DEGREE] or uniform:SCALE[:DEGREE].")],
    target: Target,
    seed: Seed = 1,
) -> None:
    """Write a random undirected graph of 2^SCALE vertices."""
    graph = graphs.parse(recipe)
    if not isinstance(graph, graphs.Generated):
        raise PccsimError(f"{recipe} is a file; use `pccsim graph convert`")
    graphs.save(graph, seed, target)


@app.command()
def convert(
    source: Source,
    target: Target,
    symmetrize: Annotated[
        bool, typer.Option("--symmetrize", help="Add each edge's reverse.")
    ] = False,
    seed: Seed = 1,
) -> None:
    """Write a graph in another format."""
    graphs.save(graphs.parse(source), seed, target, ["symmetrize"] if symmetrize else [])


@app.command()
def reorder(source: Source, target: Target, seed: Seed = 1) -> None:
    """Renumber the vertices by degree-based grouping."""
    graphs.save(graphs.parse(source), seed, target, ["group"])


@app.command()
def describe(source: Source, seed: Seed = 1) -> None:
    """Print a graph's counts as JSON."""
    print(json.dumps(graphs.describe(graphs.parse(source), seed), indent=1))
