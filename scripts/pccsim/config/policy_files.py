"""Reads what a policy's C file declares, without compiling it.

guest-kernel/src/mm/pcc/policy.h describes the declarations, and what each of their fields means.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pccsim.support.errors import PccsimError
from pccsim.support.units import parse_size

SHARED = (
    *("os.regions_to_promote", "os.promotion_policy", "os.promotion_bias_process"),
    *("os.giant_", "vm.hypercall"),
)
"""The settings that only some policies read, by the starts of their names."""
_WORDS = {
    "faults": ("base", "huge", "reserve", "dense"),
    "sampler": ("pebs", "ibs"),
    "reads": SHARED,
    "ignores": (*SHARED, "os.fault", "os.budget", "os.fragmentation"),
    "list": ("file", "profile"),
}
_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT_OR_STRING = re.compile(rf"/\*.*?\*/|//[^\n]*|'\\?.'|{_STRING}", re.DOTALL)
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.LShift: lambda number, bits: number << min(bits, 64),
}
T = TypeVar("T")


@dataclass(frozen=True)
class Tunable:
    """A PCC_SETTING()."""

    variable: str
    setting: str
    initial: int
    help: str
    min: int = 0
    max: int = 0
    at_least: str = ""
    unit: str = ""
    choices: str = ""
    power_of_two: bool = False
    on_paper_schedule: int = 0

    def __post_init__(self) -> None:
        most = len(self.choices.split()) - 1 if self.choices else self.max or self.initial
        if not self.min <= self.initial <= most:
            raise ValueError(f"the default of {self.setting} is not one of its values")


@dataclass(frozen=True)
class Policy:
    """A struct pcc_policy and its traits. By default it is one of which we know nothing."""

    name: str
    """What the driver calls it."""
    description: str = ""
    tracks: bool = True
    has_rounds: bool = True
    hooks_faults: bool = False
    pulse: str = ""
    """The variable that has the time between its pulses, if it has any."""
    tunables: tuple[Tunable, ...] = ()
    """The settings that its file declares."""
    knobs: tuple[str, ...] = ()
    """The variables of all its file's tunables, whether or not they have settings."""
    linked: Mapping[str, Tunable] = field(default_factory=dict)
    """The traits that follow a setting."""
    file: Path | None = None
    """A user's own .c, .ko or .csv file."""
    values: Mapping[str, int] = field(default_factory=dict)
    """In one run, the value of each of its tunables."""

    faults: str = "base huge reserve dense"
    starts_with_process: bool = False
    reads: str = " ".join(SHARED)
    ignores: str = ""
    sampler: str = ""
    seed: str = ""
    list: str = ""
    threshold: int = 0
    waits_for_zeroing: bool = False
    khugepaged: bool = False
    eager: bool = False
    multi_size: int = 0
    explicit_pages: bool = False
    explicit_giant: bool = False
    giant_pages: bool = False
    giant_faults: bool = False
    giant_pool: int = 0

    def __post_init__(self) -> None:
        for trait, known in _WORDS.items():
            for word in set(getattr(self, trait).split()) - set(known):
                raise ValueError(f".{trait} has {word}, and can have: {' '.join(known)}")

    @property
    def summary(self) -> str:
        return re.split(r"\.(?: |$)", self.description)[0]

    @property
    def runs(self) -> bool:
        """Whether it has code for the driver to call."""
        return self.has_rounds or self.hooks_faults

    @property
    def fault(self) -> str:
        """What the first fault in a region maps, unless a hook chooses."""
        return self.faults.split()[0]

    @property
    def reserves(self) -> bool:
        return self.fault in ("reserve", "dense")

    @property
    def has_large_faults(self) -> bool:
        return self.fault in ("huge", "dense") or bool(self.multi_size)

    @property
    def reads_pcc(self) -> bool:
        return self.tracks and not self.sampler

    def obeys(self, setting: str) -> bool:
        read = setting not in SHARED or (self.runs and setting in self.reads.split())
        return read and setting not in self.ignores.split()


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name) if re.fullmatch(r"SZ_[0-9]+[KMGT]?", name):
            return parse_size(re.sub("[KMGT]", r"\g<0>iB", name[3:]))
        case ast.Name("U64_MAX"):
            return (1 << 64) - 1
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left), _evaluate(right))
    raise ValueError


def _value(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    if text.startswith(('"', "&")):
        return "".join(part[1:-1] for part in re.findall(_STRING, text)) or text.strip('"& ')
    try:
        plain = re.sub(r"\b(0x[0-9a-f]+|[0-9]+)[ul]+\b", r"\1", text, flags=re.IGNORECASE)
        return _evaluate(ast.parse(" ".join(plain.split()), mode="eval").body)
    except (SyntaxError, ValueError):
        raise ValueError(f"`{text}` is not a plain number, string, true or false") from None


def _arguments(text: str) -> tuple[list[str], dict[str, str]]:
    """The plain arguments of a macro, and those of the form .name = value."""
    words = [word.strip() for word in re.findall(rf'(?:{_STRING}|[^,"])+', text) if word.strip()]
    named = (word[1:].partition("=") for word in words if word[0] == ".")
    return [w for w in words if w[0] != "."], {n.strip(): v.strip() for n, _, v in named}


def _with(kind: type[T], known: dict[str, Any], named: Mapping[str, str]) -> T:
    values = {name: _value(text) for name, text in named.items()}
    for name, value in values.items():
        if name in known or not hasattr(kind, name):
            raise ValueError(f"policy.h has no field .{name}")
        if isinstance(value, str) != isinstance(getattr(kind, name), str):
            raise ValueError(f".{name} cannot be {named[name]}")
    return kind(**known | values)


class _Source:
    def __init__(self, text: str) -> None:
        self._comments: dict[int, str] = {}
        self._code = _COMMENT_OR_STRING.sub(self._blank, text.replace("\r\n", "\n"))

    def _blank(self, match: re.Match[str]) -> str:
        if match[0][0] != "/":
            return match[0]
        if "SPDX" not in match[0]:
            lines = re.sub(r"\A/[*/]+|\*/\Z|^[ \t]*\*(?!/)", "", match[0], flags=re.MULTILINE)
            self._comments[match.end()] = " ".join(lines.strip().split("\n\n")[0].split())
        return " " * len(match[0])

    def _comment_above(self, match: re.Match[str]) -> str:
        return self._comments.get(self._code.rfind("\n", 0, match.start()), "")

    def _calls(self, macro: str) -> Iterator[re.Match[str]]:
        return re.finditer(rf'\b{macro}\s*\(((?:{_STRING}|[^";])*)\)\s*;', self._code)

    def _tunable(self, call: re.Match[str]) -> Tunable:
        plain, named = _arguments(call[1])
        if len(plain) != 3 or not re.fullmatch(r'"[a-z][a-z0-9_]*\.[a-z][a-z0-9_]*"', plain[1]):
            raise ValueError(f'PCC_SETTING({plain[0]}, ...) needs a "group.name" and a default')
        known = {"variable": plain[0], "setting": _value(plain[1]), "initial": _value(plain[2])}
        return _with(Tunable, known | {"help": self._comment_above(call)}, named)

    def policies(self) -> Iterator[Policy]:
        tunables = {each.variable: each for each in map(self._tunable, self._calls("PCC_SETTING"))}
        knobs = [call[1].partition(",")[0].strip() for call in self._calls("PCC_TUNABLE")]
        for call in self._calls("PCC_POLICY"):
            (variable, *_), traits = _arguments(call[1] or "_")
            pattern = rf"(?:static +)?struct\s+pcc_policy\s+{re.escape(variable)}\s*=\s*\{{(.*?)}}"
            struct = re.search(pattern, self._code, re.DOTALL)
            members = _arguments(struct[1])[1] if struct else {}
            opening = next(iter(self._comments.values()), "")
            known = {
                "name": members.get("name", "").strip('"'),
                "description": (struct and self._comment_above(struct)) or opening,
                "tracks": not members or members.get("tracks", "0") not in ("false", "0"),
                "has_rounds": not members or "round" in members,
                "hooks_faults": bool(re.search("PCC_FAULT_HOOK|pcc_add_fault_hook", self._code)),
                "pulse": members.get("pulse", "").lstrip("& "),
                "tunables": tuple(tunables.values()),
                "knobs": (*tunables, *knobs),
                "linked": {n: tunables[text] for n, text in traits.items() if text in tunables},
            }
            yield _with(Policy, known, {n: v for n, v in traits.items() if v not in tunables})


def parse(text: str, origin: Path) -> list[Policy]:
    """The policies that the C text registers."""
    try:
        return list(_Source(text).policies())
    except ValueError as error:
        raise PccsimError(f"{origin}: {error}") from None
