"""Turns the measured figures into settings that the model accepts, each with its source."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pccsim.calibration import figures
from pccsim.calibration.figures import Figure, UnmeasuredError
from pccsim.calibration.host import Host
from pccsim.calibration.timings import Timings
from pccsim.config.declarations import settings_of
from pccsim.config.files import machine_table
from pccsim.config.machine import LEVEL_CYCLES, LINE_BYTES, Machine, Tlb, least_dram_ns
from pccsim.features import Config
from pccsim.support.units import KIB

# How far a third of the rounds may stray from the whole, as a share.
_CLOCK, _LATENCY, _AMOUNT = 0.03, 0.1, 0.2
# A step is not sharp, and comes early if another thread shares the array.
_CONFIRMS = 0.7, 1.3


@dataclass(frozen=True)
class Finding:
    setting: str
    value: Any
    preset: Any
    """The value that the setting has in the preset."""
    measured: bool
    note: str
    """How the value was found, or why it was not."""


def _confirms(measured: float, stated: int) -> bool:
    return _CONFIRMS[0] <= measured / stated <= _CONFIRMS[1]


def _power_of_two(number: float) -> int:
    return 1 << max(round(math.log2(number)), 0)


def _cache_shape(size: float, ways: int) -> tuple[int, int]:
    """The nearest size that has a power of two of sets, with about so many ways."""
    sets = _power_of_two(size / LINE_BYTES / min(max(ways, 8), 32))
    ways = round(size / LINE_BYTES / sets)
    return sets * ways * LINE_BYTES, ways


def _scaled_entries(array: Tlb, ratio: float) -> int:
    unit = array.ways or 1
    units = array.entries * ratio / unit
    needs_power = array.xor_index if array.ways else array.replacement == "plru"
    return unit * (_power_of_two(units) if needs_power else max(round(units), 1))


class _Calibration:
    def __init__(self, host: Host, preset: str, timings: Timings) -> None:
        self._host, self._timings = host, timings
        self._preset = Machine.model_validate(machine_table(preset))
        self._settings = {each.name: each for each in settings_of(Config.defaults(self._preset))}
        self.found: dict[str, Finding] = {}

    def _value(self, name: str) -> Any:
        return (self.found.get(name) or self._settings[name]).value

    def _put(self, name: str, value: Any, note: str, *, measured: bool = True) -> None:
        for limit in self._settings[name].field.metadata:
            least = max(value, getattr(limit, "ge", value))
            allowed = min(least, getattr(limit, "le", least))
            if allowed != value:
                value, note = allowed, f"{note}, but {allowed} is the model's limit"
        self.found[name] = Finding(name, value, self._settings[name].value, measured, note)

    def _raise_to(self, name: str, least: float, why: str) -> None:
        if self._value(name) < least:
            before = self.found.get(name)
            note = f"{before.note}, then raised {why}" if before else f"raised {why}"
            self._put(name, least, note, measured=not before or before.measured)

    @contextmanager
    def _or_kept(self, *names: str) -> Iterator[None]:
        try:
            yield
        except UnmeasuredError as error:
            for name in names:
                note = f"not measured ({error}), so the preset's"
                self._put(name, self._value(name), note, measured=False)

    def _steady(self, figure: Figure, tolerance: float) -> float:
        return figures.steady(figure, self._timings, tolerance)

    def _count(self, name: str, figure: Figure, tolerance: float, unit: str) -> None:
        with self._or_kept(name):
            value = self._steady(figure, tolerance)
            self._put(name, round(value), f"measured {value:.1f} {unit}")

    def clock(self) -> None:
        self._count("machine.core.mhz", Timings.mhz, _CLOCK, "MHz")

    def tlbs(self) -> None:
        for level, figure in ((1, figures.l1_tlb_entries), (2, figures.l2_tlb_entries)):
            arrays = {
                f"machine.tlb.{name}.entries": array
                for name, array in self._preset.tlb.items()
                if array.level == level and "4K" in array.sizes and "load" in array.serves
            }
            with self._or_kept(*arrays):
                pages = self._steady(figure, _AMOUNT)
                total = sum(array.entries for array in arrays.values())
                note = f"measured a step at {pages:.0f} pages"
                for name, array in arrays.items():
                    if _confirms(pages, total):
                        self._put(name, array.entries, f"{note}, which fits the preset's {total}")
                    else:
                        self._put(name, _scaled_entries(array, pages / total), note)
        self._count("machine.walker.l2_latency", figures.l2_tlb_cycles, _LATENCY, "cycles")

    def _cache_size(self, level: str, figure: Figure) -> None:
        cache = getattr(self._preset.cache, level)
        prefix = f"machine.cache.{level}"
        with self._or_kept(f"{prefix}.size"):
            size = self._steady(figure, _AMOUNT)
            note = f"measured a step at {size / KIB:.0f}KiB"
            stated, ways = self._host.caches.get(level, (0, cache.ways))
            if stated:
                fits = _confirms(size, stated)
                note += f", which {'fits' if fits else 'is far from'} CPUID's {stated // KIB}KiB"
                size = stated if fits else size
            size, ways = _cache_shape(size, ways)
            self._put(f"{prefix}.size", size, note)
            if ways != cache.ways:
                self._put(f"{prefix}.ways", ways, "chosen to give a power of two of sets")

    def caches(self) -> None:
        least = 0
        for level, size, cycles in (
            ("l1d", figures.l1_bytes, figures.l1_cycles),
            ("l2", figures.l2_bytes, figures.l2_cycles),
            ("l3", figures.l3_bytes, figures.l3_cycles),
        ):
            self._cache_size(level, size)
            name = f"machine.cache.{level}.latency"
            self._count(name, cycles, _LATENCY, "cycles")
            self._raise_to(name, least, "to the least that the model allows")
            least = self._value(name) + LEVEL_CYCLES

    def dram(self) -> None:
        name = "machine.dram.latency_ns"
        self._count(name, figures.dram_ns, _LATENCY, "ns")
        least = least_dram_ns(
            self._value("machine.cache.l3.latency"), self._value("machine.core.mhz")
        )
        self._raise_to(name, math.ceil(least), "to the least that the model allows")

    def parallelism(self) -> None:
        """The smaller of the two buffers is the one that limits a core."""
        names = ("machine.cache.l1d.mshrs", "machine.cache.l2.mshrs")
        smaller, larger = sorted(names, key=self._value)
        self._count(smaller, figures.misses_in_flight, _AMOUNT, "misses in flight")
        self._raise_to(larger, self._value(smaller), "to the misses that were in flight")

    def bandwidth(self) -> None:
        name = "machine.cache.l2.prefetch_lines"
        with self._or_kept(name):
            lines = self._steady(figures.streamed_lines, _AMOUNT)
            rate = figures.stream_bytes_per_ns(self._timings)
            note = f"measured {rate:.1f}GB/s, or {lines:.0f} lines in DRAM's latency"
            self._put(name, round(lines), note)

    def nesting(self) -> None:
        name, is_guest = "vm.host_pages", self._host.has_hypervisor
        note = f"CPUID shows {'a' if is_guest else 'no'} hypervisor"
        with self._or_kept(*[name] * is_guest):
            split = self._steady(figures.host_page_kilobytes, 0) == 4
            if split and not is_guest:
                is_guest, note = True, f"{note}, but huge pages have the reach of 4KB ones"
            if is_guest:
                share = figures.split_share(self._timings)
                how = f"measured the reach of 4KB pages in {share:.0%} of the huge pages"
                self._put(name, "4K" if split else "2M", how)
        self._put("vm.enabled", is_guest, note)

    def contiguity(self) -> None:
        coalesces = any(array.coalesce > 1 for array in self._preset.tlb.values())
        if coalesces and self._value("vm.enabled") and self._value("vm.host_pages") == "4K":
            with self._or_kept("vm.contiguous"):
                shared = self._steady(figures.pages_in_an_entry, 0) > 1
                note = f"measured that adjacent 4KB pages {'do' if shared else 'do not'} coalesce"
                self._put("vm.contiguous", shared, note)


def find(host: Host, preset: str, timings: Timings) -> list[Finding]:
    calibration = _Calibration(host, preset, timings)
    calibration.clock()
    calibration.tlbs()
    calibration.caches()
    calibration.dram()
    calibration.parallelism()
    calibration.bandwidth()
    calibration.nesting()
    calibration.contiguity()
    return list(calibration.found.values())
