"""Reads a SPEC CPU run directory, as `runcpu --action setup` or a whole run leaves it."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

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


def _located(folder: Path, file: str, words: list[str]) -> Table:
    """The fields of a HostCommand."""
    command, streams = _split(words)
    # The folder may have been moved since its name went into the program's path.
    places = [folder / Path(command[0]).name, folder / command[0]] if command else []
    program = next((place for place in places if place.is_file()), None)
    if program is None:
        raise PccsimError(f"{folder / file} runs {' '.join(command[:1])}, which is not in {folder}")
    names = {"stdin": "-i", "stdout": "-o", "stderr": "-e"}
    return {
        "command": [str(program), *command[1:]],
        **{n: streams.get(f) for n, f in names.items()},
    }


def _comparison(folder: Path, command: list[str]) -> Table:
    """Only tolerances and case are followed, so our checks are no laxer than specdiff's."""
    *options, reference, output = command
    if not (folder / reference).is_file():
        raise PccsimError(f"{folder}/compare.cmd names {reference}, which does not exist")
    table: Table = {"output": output, "file": str(folder / reference)}
    table["ignore_case"] = "--ignorecase" in options
    for flag, name in (("--abstol", "absolute"), ("--reltol", "relative")):
        with suppress(ValueError, IndexError):
            table[name] = float(options[options.index(flag) + 1])
    return table


def _checks(folder: Path) -> tuple[list[Table], list[Table]]:
    """The comparisons in compare.cmd, and its other commands, which are validators."""
    if not (folder / "compare.cmd").exists():
        raise PccsimError(f"{folder} has no compare.cmd, which says what the outputs must be")
    comparisons, validators = [], []
    for words in _lines(folder / "compare.cmd"):
        command, _ = _split(words)
        if words[0] == "-E" or not command:
            continue
        if len(command) > 2 and any("specdiff" in Path(word).name for word in command[:-2]):
            comparisons.append(_comparison(folder, command))
        else:
            validators.append(_located(folder, "compare.cmd", words))
    return comparisons, validators


def _streams(commands: Iterable[Table]) -> set[str]:
    return {each[name] for each in commands for name in ("stdout", "stderr") if each[name]}


def workload(folder: Path, which: str, *, alone: bool) -> Table:
    """The fields of a Workload, for one command of speccmds.cmd."""
    lines = list(_lines(folder / "speccmds.cmd"))
    commands = [_located(folder, "speccmds.cmd", words) for words in lines if words[0] != "-E"]
    if not which.isdecimal() or int(which) >= len(commands):
        raise PccsimError(
            f"{folder}/speccmds.cmd has {len(commands)} commands; command= counts them from 0"
        )
    own, (comparisons, validators) = commands[int(which)], _checks(folder)
    if own["stdin"] and not (folder / own["stdin"]).is_file():
        raise PccsimError(f"{folder}/speccmds.cmd reads {own['stdin']}, which is not in {folder}")

    def is_ours(name: str) -> bool:
        """Whether the file must come from this command, and not just from one of them."""
        return len(commands) == 1 or name in own["command"][1:]

    ours, others = {own["stdout"]: "-", own["stderr"]: "!"}, _streams(commands)
    certain = _streams(v for v in validators if any(map(is_ours, v["command"][1:] or [""])))
    compared = [each["output"] for each in comparisons]
    files = [
        name for name in compared if name not in others | _streams(validators) and is_ours(name)
    ]
    return {
        "command": own["command"],
        "folder": str(folder),
        "tree": str(folder),
        "leftovers": sorted({*others, *compared, *_streams(validators)}),
        "before": [] if alone else commands[: int(which)],
        "validators": validators,
        "stdin": own["stdin"] and str(folder / own["stdin"]),
        "environment": {w[1]: " ".join(w[2:]) for w in lines if w[0] == "-E" and len(w) > 1},
        "outputs": files,
        "expected": [
            each
            | {"output": ours.get(name, name), "optional": name not in {*ours, *files, *certain}}
            for name, each in zip(compared, comparisons, strict=True)
            if name in ours or name not in others
        ],
    }
