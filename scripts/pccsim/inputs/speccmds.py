"""Reads a SPEC CPU run directory, as `runcpu --action setup` or a whole run leaves it."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pccsim.inputs.attachments import WORKING_FOLDER
from pccsim.support import textfiles
from pccsim.support.errors import PccsimError
from pccsim.support.toml_files import Table

# Lines that set specinvoke up and run nothing.
_SET_UP = ("-C", "-N", "-r", "-R", "-u", "-S", "-b", "-c", "-d", "-q")
_STREAMS = ("-i", "-o", "-e")
_REDIRECTIONS = {"<": "-i", ">": "-o", "2>": "-e", "2>>": "-e"}
_KEPT_VARIABLES = ("OMP_", "MALLOC_", "LC_ALL")


def _lines(path: Path) -> Iterator[list[str]]:
    for number, line in enumerate(textfiles.read(path).splitlines(), 1):
        # Values in the environment may be cut at a newline, and most are not needed.
        if line.startswith("-E") and not line[2:].lstrip().startswith(_KEPT_VARIABLES):
            continue
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            raise PccsimError(f"{path}: line {number}: {error}") from None
        if words and words[0] not in _SET_UP:
            yield words


def _split(words: list[str]) -> tuple[list[str], dict[str, str]]:
    """The command, and its streams by specinvoke's flags."""
    command: list[str] = []
    streams = {}
    rest = iter(words)
    for word in rest:
        if word in _REDIRECTIONS or (word in _STREAMS and not command):
            streams[_REDIRECTIONS.get(word, word)] = next(rest, "")
        elif command or word != "-k":
            command.append(word)
    return command, streams


def _comparisons(folder: Path) -> Iterator[Table]:
    """The checks in compare.cmd. Only tolerances and case are followed, so ours are no laxer."""
    if not (folder / "compare.cmd").exists():
        raise PccsimError(f"{folder} has no compare.cmd, which says what the outputs must be")
    for words in _lines(folder / "compare.cmd"):
        command, _ = _split(words)
        if words[0] == "-E" or len(command) < 3 or not any("specdiff" in w for w in command):
            continue
        *options, reference, output = command
        if not (folder / reference).is_file():
            raise PccsimError(f"{folder}/compare.cmd names {reference}, which does not exist")
        table: Table = {"output": output, "file": str(folder / reference)}
        table["ignore_case"] = "--ignorecase" in options
        for flag, name in (("--abstol", "absolute"), ("--reltol", "relative")):
            with suppress(ValueError, IndexError):
                table[name] = float(options[options.index(flag) + 1])
        yield table


def workload(folder: Path, which: str) -> Table:
    """The fields of a Workload, for one command of speccmds.cmd."""
    file = folder / "speccmds.cmd"
    lines = list(_lines(file))
    commands = [_split(words) for words in lines if words[0] != "-E"]
    if not which.isdecimal() or int(which) >= len(commands) or not commands[int(which)][0]:
        raise PccsimError(f"{file} has {len(commands)} commands; command= counts them from 0")
    (program, *arguments), streams = commands[int(which)]
    # The folder may have been moved since its name went into the program's path.
    places = (folder / Path(program).name, folder / program)
    binary = next((place for place in places if place.is_file()), None)
    if binary is None:
        raise PccsimError(f"{file} runs {program}, which is not in {folder}")

    ours = {streams.get("-o"): "-", streams.get("-e"): "!"}
    others = {name for _, each in commands for flag, name in each.items() if flag != "-i"}
    comparisons = list(_comparisons(folder))
    files = [
        c["output"]
        for c in comparisons
        if c["output"] not in others and (len(commands) == 1 or c["output"] in arguments)
    ]
    written = others | {c["output"] for c in comparisons}
    inputs = [path for path in sorted(folder.iterdir()) if path.name not in written]
    stdin = streams.get("-i")
    if stdin and not (folder / stdin).is_file():
        raise PccsimError(f"{file} reads {stdin}, which is not in {folder}")
    return {
        "command": [str(binary), *arguments],
        "inputs": {f"{WORKING_FOLDER}/{path.name}": str(path) for path in inputs},
        "stdin": stdin and str(folder / stdin),
        "environment": {w[1]: " ".join(w[2:]) for w in lines if w[0] == "-E" and len(w) > 1},
        "outputs": files,
        "expected": [
            {**c, "output": ours.get(c["output"], c["output"])}
            for c in comparisons
            if c["output"] in ours or c["output"] in files
        ],
    }
