"""Estimates the area and the energy of translation hardware, by scaling from one published point.

The PCC paper's section 3.2.1 gives CACTI's figures for its 2MB PCC. That point fixes both
constants, so agreeing with it checks nothing. docs/mmu.md gives the assumptions.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import sqrt

from pccsim.config.machine import Tlb
from pccsim.config.settings import Config
from pccsim.config.tracker import Storage
from pccsim.features import Setup
from pccsim.schema.metrics import Metrics

_PAPER_MM2, _PAPER_NJ = 0.0019, 0.0105
# A cell that compares its bit is taken to be so many times as large as one that only stores it.
_MATCH_CELL = 2
_ROOT_BITS = 36
_PAGE_NUMBER_BITS = {"4K": 36, "2M": 27, "1G": 18}
_FLAG_BITS = 8
HUGE_TAG_BITS, GIANT_TAG_BITS = 40, 31


@dataclass(frozen=True)
class Array:
    entries: int
    ways: int
    """0 if it is fully associative."""
    tag_bits: int
    data_bits: int

    @property
    def _sets(self) -> int:
        return self.entries // self.ways if self.ways else 1

    @property
    def _cells(self) -> int:
        return self.entries * (
            self.tag_bits * (_MATCH_CELL if self._sets == 1 else 1) + self.data_bits
        )

    @property
    def _bits_switched(self) -> float:
        """Every tag is compared, or else one set is read over wires that grow with the array."""
        if self._sets == 1:
            return self.entries * self.tag_bits
        return self.ways * (self.tag_bits + self.data_bits) * sqrt(self._sets)

    @property
    def mm2(self) -> float:
        return _PAPER_MM2 * self._cells / _ANCHOR._cells

    @property
    def nj(self) -> float:
        return _PAPER_NJ * self._bits_switched / _ANCHOR._bits_switched


_ANCHOR = Array(128, 0, HUGE_TAG_BITS, 8)


def _translations(entries: int, ways: int, number_bits: int, flag_bits: int = _FLAG_BITS) -> Array:
    """An array that maps page numbers to frame numbers. The set's index is not stored."""
    index_bits = (entries // ways).bit_length() - 1 if ways and entries else 0
    return Array(entries, ways, number_bits - index_bits, number_bits + flag_bits)


def tlb(shape: Tlb) -> Array:
    bits = max(_PAGE_NUMBER_BITS[size] for size in shape.sizes)
    return _translations(shape.entries, shape.ways, bits, _FLAG_BITS + (shape.coalesce > 1))


def _declared(tables: Iterable[Storage]) -> list[Array]:
    return [Array(**storage.model_dump()) for storage in tables]


def _walk_caches(config: Config) -> list[Array]:
    caches = config.machine.walk_cache
    levels = ((caches.pde, 27), (caches.pdpte, 18), (caches.pml4e, 9))
    return [
        replace(_translations(cache.entries, cache.ways, bits), data_bits=_ROOT_BITS + _FLAG_BITS)
        for cache, bits in levels
    ]


def _trackers(config: Config) -> list[Array]:
    if config.tracker.file:
        return _declared([config.tracker.storage])
    pcc = config.pcc
    return [
        Array(pcc.entries, pcc.ways, HUGE_TAG_BITS, pcc.counter_bits),
        Array(pcc.giant_entries, pcc.giant_ways, GIANT_TAG_BITS, pcc.counter_bits),
    ]


def _lookup(arrays: Iterable[Array]) -> float:
    return sum(array.nj for array in arrays if array.entries)


def _energy(config: Config, counts: Metrics, trackers: list[Array], added: list[Array]) -> float:
    def level(number: int) -> float:
        shapes = config.machine.tlb.values()
        return _lookup(tlb(s) for s in shapes if s.level == number and "load" in s.serves)

    own_walks = counts.plugin_walks or 0
    return float(
        counts.accesses * level(1)
        + counts.l1_misses * level(2)
        + (counts.walks + own_walks) * _lookup(_walk_caches(config))
        + (counts.walks + own_walks + (counts.plugin_hits or 0)) * _lookup(added)
        + counts.walks * _lookup(trackers)
        + counts.dumps * sum(array.entries * array.nj for array in trackers if array.entries)
    )


def estimates(setup: Setup, counts: Metrics) -> dict[str, float]:
    """There are none if the user's own hardware has not said what it stores."""
    config = setup.config
    trackers = _trackers(config) if setup.policy.reads_pcc else []
    added = _declared(table for feature in setup.features for table in feature.arrays())
    if any(not array.entries for array in trackers + added):
        return {}
    arrays = [*map(tlb, config.machine.tlb.values()), *_walk_caches(config), *trackers, *added]
    found = {
        "translation_area_mm2": sum(array.mm2 for array in arrays if array.entries),
        "translation_energy_nj": _energy(config, counts, trackers, added),
    }
    if trackers:
        found |= {"pcc_area_mm2": trackers[0].mm2, "pcc_access_nj": trackers[0].nj}
    if trackers and not config.tracker.file:
        rooted = replace(trackers[0], tag_bits=HUGE_TAG_BITS + _ROOT_BITS)
        found |= {"pcc_area_with_roots_mm2": rooted.mm2, "pcc_access_with_roots_nj": rooted.nj}
    return {name: float(f"{value:.4g}") for name, value in found.items()}
