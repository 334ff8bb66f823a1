"""Lets the snapshots of one run use the pages that earlier runs of the same workload stored.

model/sim/page_pool.hh describes the files. They are shared by hard links, so each cache entry stays
whole when another is removed.
"""

from contextlib import suppress
from pathlib import Path

from pccsim.support import seals

_MOST_POOLS = 32


def borrow(folder: Path, relatives: str) -> None:
    """Links the largest pools of the entries that match `relatives` into the new entry `folder`."""
    pools: dict[int, tuple[int, Path]] = {}
    for entry in filter(seals.is_intact, folder.parent.glob(relatives)):
        # Another run may remove the entry meanwhile.
        with suppress(FileNotFoundError):
            for pages in entry.glob("snapshots/pages*"):
                status = pages.stat()
                pools[status.st_ino] = (status.st_size, pages)
    number = 0
    for _, pages in sorted(pools.values(), reverse=True)[:_MOST_POOLS]:
        ours = folder / f"snapshots/pages.{number}"
        # Without a link, the run only stores more. The writer uses no pool that lacks its hashes.
        with suppress(OSError):
            for name in ("pages", "patches", "hashes"):
                ours.with_stem(name).unlink(missing_ok=True)
                ours.with_stem(name).hardlink_to(pages.with_stem(name))
            number += 1
