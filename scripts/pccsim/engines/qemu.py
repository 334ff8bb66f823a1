"""The QEMU engine: exact event counts, and no timing."""

import os
import socket
from collections.abc import Iterable, Sequence
from pathlib import Path
from struct import pack

from pccsim.build import extensions, native, qemu
from pccsim.config.settings import Config
from pccsim.engines import watch
from pccsim.engines.base import Json, Plan
from pccsim.guest import acpi
from pccsim.guest.boot import Boot, write_blobs
from pccsim.support import cache

# With -icount shift=0, an instruction takes a nanosecond.
_TSC_KHZ = 1_000_000
_PAGE_TABLES = 0x70000  # as in disk-images/firmware/boot.S
# What configs/gem5/cpus.py shows the guest.
_CPU = (
    "qemu64,vendor=HygonGenuine,family=15,model=5,stepping=1,level=13,xlevel=0x80000008,"
    "-pni,-cx16,-svm,-hypervisor,+pdpe1gb,+rdtscp,+clflushopt,+clwb,cpuid-0xb=off"
)
# QEMU's own walker takes the faults and sets the bits, and it never speculates.
_UNMEASURED = (
    "merged_misses",
    "wrong_path_walks",
    "faulted_walks",
    "cancelled_walks",
    "bit_updates",
)


def _bits(chosen: Iterable[str], order: tuple[str, ...]) -> int:
    return sum(1 << order.index(name) for name in set(chosen))


def _plugin_arguments(config: Config) -> list[str]:
    """qemu-ext/options.cc reads these."""

    def join(*numbers: int) -> str:
        return ":".join(str(int(number)) for number in numbers)

    machine, pcc = config.machine, config.pcc
    arguments = [f"cores={machine.cores}"]
    for name, tlb in machine.tlb.items():
        sizes = _bits(tlb.sizes, ("4K", "2M", "1G"))
        serves = _bits(tlb.serves, ("fetch", "load", "store"))
        shape = join(tlb.level, tlb.entries, tlb.ways, tlb.xor_index, sizes, serves)
        arguments.append(f"tlb={name}:{shape}")
    shapes = [n for _, level in machine.walk_cache for n in (level.entries, level.ways)]
    geometry = join(pcc.entries, pcc.ways, pcc.giant_entries, pcc.giant_ways, pcc.counter_bits)
    return [
        *arguments,
        f"kernel={config.qemu.model_kernel:d}",
        f"walk_caches={join(*shapes)}",
        f"pcc={geometry}:{join(pcc.replacement == 'lfu', pcc.cold_filter, pcc.shared)}",
        f"dump={join(pcc.interval, pcc.clock == 'time', pcc.dump_when_full)}",
        f"tracker={join(config.tracker.file is not None)}",
        f"alarms={join(any(w.skip or w.measure for w in config.workloads))}",
        f"profile={join(config.profile.walks, config.profile.reuse)}",
    ]


def _identity_map(boot: Boot) -> bytes:
    """The kernel's entry point, and then page tables for the first gigabyte."""
    with boot.vmlinux.open("rb") as stream:
        entry = stream.read(32)[24:]
    upper = [pack("<Q", _PAGE_TABLES + 4096 * level | 3).ljust(4096, b"\0") for level in (1, 2)]
    return entry + b"".join(upper) + b"".join(pack("<Q", n << 21 | 0x83) for n in range(512))


def bare_command(program: Path, boot: Boot, out: Path, terminal: Path | None = None) -> list[str]:
    """Boots the guest on a machine with no PCC. Paths are relative to `out`."""
    blobs = boot.blobs(_TSC_KHZ)
    rom = blobs.pop(acpi.ADDRESS).ljust(1 << 16, b"\0") + (native.guest() / "boot.rom").read_bytes()
    files = write_blobs({**blobs, _PAGE_TABLES - 8: _identity_map(boot)}, out)
    (out / "boot/rom.bin").write_bytes(rom)
    (out / "boot/vmlinux").symlink_to(boot.vmlinux)
    topology = boot.topology
    port = f"socket,path={terminal},server=on,logfile=console.log" if terminal else None
    options = [
        ("-machine", "microvm,acpi=off,pic=on,pit=on,rtc=on,x-option-roms=off,ioapic2=off"),
        ("-accel", "tcg,tb-size=128"),
        ("-cpu", _CPU),
        ("-smp", f"{topology.cores},sockets={topology.sockets},threads=1"),
        ("-m", f"{topology.memory}B"),
        # At a prompt, idle time must pass at its real pace.
        ("-icount", f"shift=0,sleep={'on' if terminal else 'off'}"),
        ("-rtc", "base=2012-01-01T00:00:00,clock=vm"),
        ("-seed", "1"),
        ("-display", "none"),
        ("-chardev", f"{port or 'file,path=console.log'},id=console"),
        ("-serial", "chardev:console"),
        ("-bios", "boot/rom.bin"),
        ("-device", "loader,file=boot/vmlinux"),
        *(("-device", f"loader,file={name},addr={at},force-raw=on") for name, at in files.items()),
    ]
    flags = ["-nodefaults", "-no-user-config", "-no-reboot"]
    return [str(program), *flags, *(word for option in options for word in option)]


def _install_tracker(config: Config, out: Path) -> None:
    if config.tracker.file:
        (out / "boot/tracker.so").symlink_to(extensions.tracker(Path(config.tracker.file)))
        pairs = (f"{name}={value}\0" for name, value in config.tracker.settings.items())
        (out / "boot/tracker").write_bytes(os.fsencode("".join(pairs)))


class QemuEngine:
    def __init__(self, *, bare: bool = False, arguments: Sequence[str] = ()) -> None:
        """A `bare` engine instruments no workload code, and so counts nothing.

        `arguments` are for the plugin, and override those that the settings give.
        """
        self._arguments = [f"bare={bare:d}", *arguments]

    def provenance(self) -> Json:
        version = ".".join(map(str, qemu.find().version()))
        return {"qemu": version, "plugin_sha256": cache.file_hash(native.plugin())}

    def measures(self, config: Config, counter: str) -> bool:
        if counter in ("kernel_accesses", "kernel_walks"):
            return config.qemu.model_kernel
        return not counter.endswith(("_cycles", "_ops")) and counter not in _UNMEASURED

    def simulate(self, plan: Plan, out: Path) -> Json:
        found, size = qemu.find(), plan.boot.topology.memory
        plan.job.install(out)
        command = bare_command(found.program, plan.boot, out, plan.terminal)
        if plan.gdb:
            command += ["-S", "-gdb", f"unix:{plan.gdb},server=on,wait=off"]
        _install_tracker(plan.config, out)
        (out / "boot/plugin.so").symlink_to(native.plugin())
        # The plugin raises interrupts through this.
        plugin_end, qemu_end = socket.socketpair()
        with plugin_end, qemu_end:
            fds = [plugin_end.fileno(), qemu_end.fileno()]
            arguments = [*_plugin_arguments(plan.config), f"guest={fds[0]}:{size}"]
            command += ["-chardev", f"socket,id=pcc,fd={fds[1]}"]
            command += ["-object", "qtest,id=pcc-qtest,chardev=pcc,log=none"]
            command += ["-plugin", ",".join(["boot/plugin.so", *arguments, *self._arguments])]
            return watch.simulate("qemu", command, plan, out, env=found.env, pass_fds=fds)
