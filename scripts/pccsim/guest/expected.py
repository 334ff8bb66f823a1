"""Compares what a suite's program wrote with what it should have."""

import re
from itertools import zip_longest
from pathlib import Path

from pccsim.config.settings import Config, Expected
from pccsim.guest.report import pieces
from pccsim.support.errors import PccsimError


def _same_word(ours: str, theirs: str, expected: Expected) -> bool:
    if ours == theirs or (expected.ignore_case and ours.lower() == theirs.lower()):
        return True
    try:
        error, size = abs(float(ours) - float(theirs)), abs(float(theirs))
    except ValueError:
        return False
    return error <= max(expected.absolute, expected.relative * size)


def _difference(path: Path, expected: Expected) -> str | None:
    if expected.pattern and not any(re.search(expected.pattern, text) for text in pieces(path)):
        return f"it lacks {expected.pattern!r}"
    if not expected.file:
        return None
    with path.open(errors="surrogateescape") as ours:
        theirs = Path(expected.file).read_text(errors="surrogateescape").split("\n")
        for number, lines in enumerate(zip_longest(ours, theirs, fillvalue=""), 1):
            words = zip_longest(*(re.findall(r"[,=():]|[^\s,=():]+", text) for text in lines))
            if not all(a and b and _same_word(a, b, expected) for a, b in words):
                return f"line {number} differs from {expected.file}"
    return None


def check(config: Config, out: Path) -> None:
    """Compares what each workload wrote with what its suite expects."""
    for index, workload in enumerate(config.workloads):
        streams = {"-": f"guest/out/stdout.{index}", "!": f"guest/out/stderr.{index}"}
        for expected in workload.expected:
            path = out / streams.get(expected.output, f"files/{expected.output}")
            if expected.optional and not path.exists():
                continue
            if problem := _difference(path, expected) if path.exists() else "it was not written":
                raise PccsimError(
                    f"{workload.name} gave a wrong answer in {path}: {problem}", "wrong-answer"
                )
