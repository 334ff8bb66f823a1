"""The one kind of failure that users are meant to see."""

import difflib
from collections.abc import Iterable


class PccsimError(Exception):
    """A failure whose message names the cause and, where there is one, the fix.

    `status` is the word that result.json records for it.
    """

    def __init__(self, message: str, status: str = "error") -> None:
        super().__init__(message)
        self.status = status


def unknown(kind: str, name: str, known: Iterable[str]) -> PccsimError:
    """An error for a name that is not among `known`, with the nearest that is."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.6)
    if nearest:
        return PccsimError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    if len(names) > 20:
        return PccsimError(f"unknown {kind} {name!r}; `pccsim settings` lists them all")
    return PccsimError(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
