"""Reads the guest's map of physical memory, which says what each 2MB block holds."""

import csv
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_PAGES = 512  # in a block
_BLOCKS = 512  # in a gigabyte


class Block(NamedTuple):
    """A line of /proc/pcc_blocks. From `free` to `unusable`, the fields count 4KB pages."""

    block: int
    node: int
    type: str
    """Linux's migrate type."""
    free: int
    huge: int
    anonymous: int
    cache: int
    unmovable: int
    reserved: int
    """Unused frames of a reservation."""
    unusable: int
    chunks: int
    """How many of the buddy allocator's free chunks it holds."""

    @property
    def kind(self) -> str:
        if self.unusable:
            return "unusable"
        if self.unmovable:
            return "polluted" if self.anonymous or self.cache else "unmovable"
        if self.free == _PAGES:
            return "free"
        if self.reserved:
            return "reserved"
        return "huge" if self.huge else "cache" if self.cache > self.anonymous else "anonymous"


@dataclass(frozen=True)
class MemoryMap:
    blocks: list[Block]

    @classmethod
    def of(cls, rows: Iterable[dict[str, str]]) -> "MemoryMap":
        def block(row: dict[str, str]) -> Block:
            number, node, migrate_type, *counts = (row[name] for name in Block._fields)
            return Block(int(number), int(node), migrate_type, *map(int, counts))

        return cls(list(map(block, rows)))

    @classmethod
    def parse(cls, text: str) -> "MemoryMap":
        return cls.of(csv.DictReader(text.splitlines()))

    def count(self, *kinds: str) -> int:
        return sum(block.kind in kinds for block in self.blocks)

    @property
    def usable_gigabytes(self) -> int:
        """The aligned gigabytes that lie on one node, and hold nothing that cannot move."""
        movable = (b for b in self.blocks if not (b.unmovable or b.unusable or b.reserved))
        blocks = Counter((block.block // _BLOCKS, block.node) for block in movable)
        return sum(count == _BLOCKS for count in blocks.values())

    @property
    def unmovability_index(self) -> float:
        usable = len(self.blocks) - self.count("unusable")
        return round(self.count("unmovable", "polluted") / usable, 4)

    @property
    def fragmentation_index(self) -> float | None:
        """A block whose free pages are all on the per-CPU lists counts as one chunk."""
        usable = [block for block in self.blocks if block.free and not block.unusable]
        chunks = sum(1 if b.free == _PAGES else max(b.chunks, 1) for b in usable)
        return round(1 - sum(b.free for b in usable) / _PAGES / chunks, 4) if chunks else None
