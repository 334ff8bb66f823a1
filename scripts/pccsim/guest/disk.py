"""Finds the root file system in a raw disk image."""

from pathlib import Path
from struct import iter_unpack, unpack_from
from typing import BinaryIO

from pccsim.support.errors import PccsimError

_SECTOR = 512
_GPT = 0xEE
_PACKED = {b"QFI\xfb": "qemu-img convert -O raw", b"\x1f\x8b": "gunzip", b"BZh": "bunzip2"}


def _at(stream: BinaryIO, offset: int, size: int) -> bytes:
    stream.seek(min(offset, 1 << 62))
    return stream.read(size).ljust(size, b"\0")


def _partition_starts(stream: BinaryIO) -> list[int]:
    boot = _at(stream, 0, _SECTOR)
    entries = list(iter_unpack("<4xB3xI4x", boot[446:510])) if boot[510:] == b"\x55\xaa" else []
    if any(kind == _GPT for kind, _ in entries):
        table, count, size = unpack_from("<QII", _at(stream, _SECTOR, _SECTOR), 72)
        rows = (_at(stream, table * _SECTOR + n * size, 40) for n in range(min(count, 128)))
        return [unpack_from("<Q", row, 32)[0] * _SECTOR for row in rows]
    return [start * _SECTOR for _, start in entries]


def root_offset(image: Path) -> int:
    """Where its largest ext2, ext3 or ext4 file system starts."""
    sizes = {}
    with image.open("rb") as stream:
        for magic, tool in _PACKED.items():
            if _at(stream, 0, len(magic)) == magic:
                raise PccsimError(f"image: {image} is not a raw image; make one with {tool}")
        for start in {0, *_partition_starts(stream)}:
            blocks, shift, magic = unpack_from("<4xI16xI28x2s", _at(stream, start + 1024, 64))
            if magic == b"\x53\xef" and shift < 7:
                sizes[start] = blocks << 10 + shift
    if not sizes:
        raise PccsimError(f"image: {image} has no ext2, ext3 or ext4 file system")
    start = max(sizes, key=lambda offset: sizes[offset])
    if start + sizes[start] > image.stat().st_size:
        raise PccsimError(f"image: {image} is shorter than its file system says")
    return start
