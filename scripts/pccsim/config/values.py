"""What settings are declared with: the types of their values, and the stages of a run."""

import re
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pccsim.support.models import DESCRIBED
from pccsim.support.units import (
    MILLION,
    NUMBER,
    format_size,
    parse_count,
    parse_size,
    parts_per_million,
)


class Stage(IntEnum):
    """The stages of a run, in order. The cache keeps what each of them produces.

    A setting names the first stage that it affects, and so it affects every later one too.
    """

    BOOT = 1
    """Linux starts."""
    LOAD = 2
    """The workloads start, and run up to the region of interest."""
    RUN = 3
    """The region of interest runs, and its events are counted."""
    WINDOW = 4
    """gem5 times the region of interest, or one window of it."""
    NONE = 5
    """For a label, or a setting that only decides when to give up or what to reuse."""


BOOT, LOAD, RUN, WINDOW, NONE = Stage
REQUIRED = ...
FILE = "file"
"""The unit of a setting that names a file. Cache keys depend on the file's content."""


class Group(BaseModel):
    """A table of settings, which refuses names that it does not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=DESCRIBED,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )


def _share(value: object) -> str:
    text = "0%" if str(value) == "0" else str(value).strip()
    if parts_per_million(text) > MILLION:
        raise ValueError(f"{text} is more than 100%")
    return text


def _amount(value: object) -> str:
    text = str(value).strip()
    if text.endswith("%"):
        return _share(text)
    if re.fullmatch(NUMBER, text) and Decimal(text):
        raise ValueError(f"{text} needs a unit: {text}% of the footprint, or {text}MiB")
    return format_size(parse_size(text))


def _words(value: object) -> object:
    return re.split(r"[,+]", value) if isinstance(value, str) else value


def _numbers(value: object) -> object:
    if isinstance(value, list | tuple):
        return value
    numbers: set[int] = set()
    for part in re.split(r"[,+]", str(value)):
        match = re.fullmatch(r"([0-9]{1,2})(?:-([0-9]{1,2}))?", part.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{value!r} is not a list of numbers, such as 0-3 or 0+2")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def _unset(value: object) -> object:
    return None if value in ("none", "auto") else value


def _file(value: object) -> str:
    return str(Path(str(value)).expanduser().absolute())


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _lines(value: object) -> object:
    return [value] if isinstance(value, str) else value


def between(least: int, most: int, default: object = REQUIRED) -> Any:
    return Field(default, ge=least, le=most)


def setting(
    stage: Stage,
    default: object = REQUIRED,
    unit: str = "",
    within: tuple[float, float] | None = None,
    text: str | None = None,
) -> Any:
    """Declares a setting. Its annotation is its type, and the docstring under it is its help."""
    least, most = within or (None, None)
    notes = {"stage": stage.name.lower(), "unit": unit}
    return Field(default, ge=least, le=most, description=text, json_schema_extra={**notes})


Size = Annotated[int, BeforeValidator(parse_size)]
Count = Annotated[int, BeforeValidator(parse_count)]
Share = Annotated[str, BeforeValidator(_share)]
Amount = Annotated[str, BeforeValidator(_amount)]
Numbers = Annotated[tuple[Count, ...], BeforeValidator(_numbers)]
File = Annotated[str, BeforeValidator(_file)]
Text = Annotated[str, BeforeValidator(_text)]
Lines = Annotated[tuple[str, ...], BeforeValidator(_lines)]
Names = Annotated[str, Field(pattern=r"^[A-Za-z0-9_,]*$")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]
Listed = BeforeValidator(_words)
# Lets an optional setting be given as "none" or "auto".
Unsettable = BeforeValidator(_unset)
OptionalCount = Annotated[Count | None, Unsettable]
OptionalNumbers = Annotated[Numbers | None, Unsettable]
OptionalFile = Annotated[File | None, Unsettable]
