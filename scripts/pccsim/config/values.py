"""The kinds of value that settings take, and the base of every group of settings."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pccsim.support.units import (  # noqa: F401
    GIB,
    HUGE_PAGE,
    KIB,
    MIB,
    MILLION,
    NUMBER,
    amount_in_bytes,
    format_size,
    parse_count,
    parse_size,
    parts_per_million,
)


class Group(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        protected_namespaces=(),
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


def between(least: int, most: int, default: object = ...) -> Any:
    return Field(default, ge=least, le=most)


Size = Annotated[int, BeforeValidator(parse_size)]
Count = Annotated[int, BeforeValidator(parse_count)]
Share = Annotated[str, BeforeValidator(_share)]
Amount = Annotated[str, BeforeValidator(_amount)]
Numbers = Annotated[tuple[Count, ...], BeforeValidator(_numbers)]
File = Annotated[str, BeforeValidator(_file)]
Text = Annotated[str, BeforeValidator(_text)]
Lines = Annotated[tuple[str, ...], BeforeValidator(_lines)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]
Listed = BeforeValidator(_words)
# Lets an optional setting be given as "none" or "auto".
Unsettable = BeforeValidator(_unset)
