"""Reads the host's performance counters for a process and its descendants, where it has them."""

import ctypes
import os
import struct

from pccsim.replay.ptrace import libc

_PERF_EVENT_OPEN = 298
_INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 1, 1 << 5, 1 << 6
# The type and the configuration of each of Linux's generic events.
EVENTS = {
    "instructions": (0, 1),
    "tlb_load_misses": (3, 0x10003),
    "tlb_store_misses": (3, 0x10103),
}


class Counters:
    """Those of `events` that the host offers to this user. They count user mode only."""

    def __init__(self, pid: int, events: dict[str, tuple[int, int]]) -> None:
        self._files = {}
        flags = _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
        for name, (kind, config) in events.items():
            attributes = struct.pack("<IIQ24xQ16x", kind, 64, config, flags)
            rest = map(ctypes.c_long, (pid, -1, -1, 0))
            if (file := libc.syscall(ctypes.c_long(_PERF_EVENT_OPEN), attributes, *rest)) >= 0:
                self._files[name] = file

    def read(self) -> dict[str, int]:
        return {name: struct.unpack("<Q", os.read(f, 8))[0] for name, f in self._files.items()}

    def close(self) -> None:
        for file in self._files.values():
            os.close(file)
