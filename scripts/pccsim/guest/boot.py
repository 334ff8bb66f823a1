"""Lays out what must be in memory when Linux starts, since neither engine runs a boot loader."""

from dataclasses import dataclass
from pathlib import Path
from struct import pack, pack_into

from pccsim.config.topology import Topology
from pccsim.guest import acpi
from pccsim.support import cache
from pccsim.support.units import MIB

# gem5 fixes the first two, and disk-images/firmware/boot.S follows it.
COMMAND_LINE = 0x90000
BOOT_PARAMS = 0x90200
INITRAMFS = 96 * MIB
APIC_KHZ = 1_000_000
_HZ = 250
_RAM, _RESERVED = 1, 2
_LOW_RAM_END = 0x9FC00


def _cpio_member(name: str, mode: int, data: bytes = b"") -> bytes:
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + name.encode() + b"\0"
    return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)


@dataclass(frozen=True)
class Boot:
    vmlinux: Path
    init: Path
    topology: Topology
    level: int
    """Of x86-64."""
    options: str = ""
    clock_khz: int | None = None
    """If the guest is to be handed off, its TSC and APIC timer have this rate on both engines."""

    def command_line(self, tsc_khz: int) -> str:
        """States the clock rates, so that the guest spends no simulated time on calibration."""
        tsc_khz, apic_khz = self.clock_khz or tsc_khz, self.clock_khz or APIC_KHZ
        return (
            "console=ttyS0 idle=halt tsc=reliable no_timer_check cpu_init_udelay=100 "
            # trace_eval_init only names enums in tracefs, and would triple the time of a boot.
            f"lpj={tsc_khz * 1000 // _HZ} initcall_blacklist=trace_eval_init "
            f"norandmaps oops=panic reboot=triple pccsim.clocks={tsc_khz},{apic_khz} {self.options}"
        ).strip()

    def identity(self, tsc_khz: int) -> dict[str, object]:
        """What must be the same for a saved guest to be restored."""
        topology = self.topology
        return {
            "cores": topology.cores,
            "sockets": len(topology.nodes),
            "memory": topology.memory,
            "distances": [node.distances for node in topology.nodes],
            "reserved memory": topology.reserved,
            "level of x86-64": self.level,
            "kernel": cache.file_hash(self.vmlinux),
            "init": cache.file_hash(self.init),
            "command line": self.command_line(tsc_khz),
        }

    def e820(self) -> list[tuple[int, int, int]]:
        """The BIOS memory map: the start, size and type of each range."""
        ranges = [(0, _LOW_RAM_END, _RAM), (_LOW_RAM_END, MIB - _LOW_RAM_END, _RESERVED)]
        for span in self.topology.spans:
            start, end = max(span.start, MIB), span.end
            kept = sum(room.size for room in self.topology.reserved if start <= room.start < end)
            ranges.append((start, end - kept - start, _RAM))
            ranges += [(end - kept, kept, _RESERVED)] * bool(kept)
        return ranges

    def blobs(self, tsc_khz: int) -> dict[int, bytes]:
        """Everything to load apart from the kernel, by physical address."""
        initramfs = _cpio_member("init", 0o100755, self.init.read_bytes())
        initramfs += _cpio_member("TRAILER!!!", 0)
        params = bytearray(4096)
        params[0x1E8] = len(self.e820())
        params[0x210] = 0xFF  # an unregistered boot loader; with none, Linux skips the initramfs
        pack_into("<II", params, 0x218, INITRAMFS, len(initramfs))
        pack_into("<I", params, 0x228, COMMAND_LINE)
        ranges = b"".join(pack("<QQI", *entry) for entry in self.e820())
        params[0x2D0 : 0x2D0 + len(ranges)] = ranges
        line = self.command_line(tsc_khz).encode().ljust(BOOT_PARAMS - COMMAND_LINE, b"\0")
        return {
            COMMAND_LINE: line + params,
            acpi.ADDRESS: acpi.tables(self.topology),
            INITRAMFS: initramfs,
        }


def write_blobs(blobs: dict[int, bytes], out: Path) -> dict[str, int]:
    """Writes them under `out`, and returns each one's relative path and address."""
    (out / "boot").mkdir(exist_ok=True)
    for address, blob in blobs.items():
        (out / f"boot/{address:x}.bin").write_bytes(blob)
    return {f"boot/{address:x}.bin": address for address in blobs}
