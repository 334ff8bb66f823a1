"""Small tables of text, as people and spreadsheets save them."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from pccsim.support.errors import PccsimError
from pccsim.support.units import MIB, format_size

MAX_BYTES = 16 * MIB
# A spreadsheet's errors, such as #REF!, must not pass for comments.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise PccsimError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise PccsimError(f"{path} is over {format_size(limit)}, which is the limit")
    return data


def read(path: Path) -> str:
    data = read_bytes(path, MAX_BYTES)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16") if wide else data.decode("utf-8-sig", "surrogateescape")
    except UnicodeDecodeError:
        raise PccsimError(f"{path} is not text; save it as UTF-8") from None


def rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each line's place and its words, which commas, semicolons or spaces separate."""
    for number, line in enumerate(read(path).splitlines(), 1):
        text = _COMMENT.sub("", line).replace('"', "").strip().rstrip(",; \t")
        if text and not text.lower().startswith("sep="):
            yield f"{path}: line {number}", re.split(r"\s*[,;]\s*|\s+", text)
