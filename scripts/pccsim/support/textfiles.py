"""Reads small text files and tables, in the forms in which editors and spreadsheets save them."""

import re
from collections.abc import Iterator
from pathlib import Path

import webencodings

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


def read(path: Path, limit: int = MAX_BYTES, errors: str = "surrogateescape") -> str:
    """Decodes UTF-8, or UTF-16 with a byte-order mark."""
    try:
        return str(webencodings.decode(read_bytes(path, limit), "utf-8", errors)[0])
    except UnicodeDecodeError:
        raise PccsimError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yields each line's place, for messages, and its words. Any of ",; " separates words."""
    for number, line in enumerate(read(path).splitlines(), 1):
        text = _COMMENT.sub("", line).replace('"', "").strip().rstrip(",; \t")
        if text and not text.lower().startswith("sep="):
            yield f"{path}: line {number}", re.split(r"\s*[,;]\s*|\s+", text)
