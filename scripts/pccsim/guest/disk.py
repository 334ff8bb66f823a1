"""Finds the root file system in a raw disk image."""

import subprocess
from pathlib import Path
from struct import unpack_from
from typing import BinaryIO

from pccsim.support import process
from pccsim.support.errors import PccsimError

_SECTOR = 512
_PACKED = {b"QFI\xfb": "qemu-img convert -O raw", b"\x1f\x8b": "gunzip", b"BZh": "bunzip2"}


def _at(stream: BinaryIO, offset: int, size: int) -> bytes:
    stream.seek(min(offset, 1 << 62))
    return stream.read(size).ljust(size, b"\0")


def _partition_starts(image: Path) -> list[int]:
    """partx fails, and prints nothing, for an image that has no partition table."""
    command: process.Command = ["partx", "--noheadings", "--output", "START", "-", image.absolute()]
    listing = subprocess.run(command, capture_output=True, check=False).stdout
    return [int(sector) * _SECTOR for sector in listing.split()]


def root_offset(image: Path) -> int:
    """The offset of the image's largest ext2, ext3 or ext4 file system."""
    sizes = {}
    with image.open("rb") as stream:
        for magic, tool in _PACKED.items():
            if _at(stream, 0, len(magic)) == magic:
                raise PccsimError(f"image: {image} is not a raw image; make one with {tool}")
        for start in {0, *_partition_starts(image)}:
            # These three fields of the superblock give the size, and say that it is ext.
            blocks, shift, magic = unpack_from("<4xI16xI28x2s", _at(stream, start + 1024, 64))
            if magic == b"\x53\xef" and shift < 7:
                sizes[start] = blocks << 10 + shift
    if not sizes:
        raise PccsimError(f"image: {image} has no ext2, ext3 or ext4 file system")
    start = max(sizes, key=lambda offset: sizes[offset])
    if start + sizes[start] > image.stat().st_size:
        raise PccsimError(f"image: {image} is shorter than its file system says")
    return start
