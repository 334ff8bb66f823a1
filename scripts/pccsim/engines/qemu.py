"""The QEMU engine, which runs our model as a plugin. It counts events, and has no timing."""

import json
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from struct import pack

from elftools.elf.elffile import ELFFile

from pccsim.build import native, qemu
from pccsim.config.settings import Config
from pccsim.engines import hardware, watch
from pccsim.engines.base import Plan
from pccsim.guest import acpi, cpuid, shared_folder
from pccsim.guest.boot import Boot, write_blobs
from pccsim.schema.outcome import Outcome
from pccsim.support import cache, disks
from pccsim.support.units import MIB

# With -icount shift=0, an instruction takes a nanosecond.
_TSC_KHZ = 1_000_000
_PAGE_TABLES = 0x70000  # as in disk-images/firmware/boot.S
# QEMU's TLB and our tables are large, and are read at random. With these, the host's malloc puts
# them in huge pages.
_HUGE_HEAP = ("hugetlb=1", "arena_max=1", f"mmap_threshold={4 * MIB}", f"top_pad={16 * MIB}")


def _identity_map(boot: Boot) -> bytes:
    """What the boot ROM needs: the kernel's entry point, and tables that map the first gigabyte."""
    with boot.vmlinux.open("rb") as stream:
        entry = pack("<Q", ELFFile(stream)["e_entry"])
    upper = [pack("<Q", _PAGE_TABLES + 4096 * level | 3).ljust(4096, b"\0") for level in (1, 2)]
    return entry + b"".join(upper) + b"".join(pack("<Q", n << 21 | 0x83) for n in range(512))


def _cpu(level: int) -> str:
    """This decides which instructions QEMU runs. The plugin replaces the answers of CPUID."""
    vendor, family, model = cpuid.KERNELS_PROCESSOR
    features = [f"{'+' if had else '-'}{name}" for name, had in cpuid.features(level).items()]
    return (
        f"qemu64,vendor={vendor},family={family},model={model},stepping=1,level=13,"
        f"xlevel=0x80000008,-svm,-hypervisor,+pdpe1gb,+rdtscp,cpuid-0xb=off,{','.join(features)}"
    )


def _quoted(path: Path) -> str:
    """A path as the value of one of QEMU's options, in which a lone comma starts the next."""
    return str(path).replace(",", ",,")


def bare_command(program: Path, boot: Boot, out: Path, terminal: Path | None = None) -> list[str]:
    """Boots the guest on a machine with no PCC. Paths are relative to `out`."""
    blobs = boot.blobs(_TSC_KHZ)
    rom = blobs.pop(acpi.ADDRESS).ljust(1 << 16, b"\0") + (native.guest() / "boot.rom").read_bytes()
    files = write_blobs({**blobs, _PAGE_TABLES - 8: _identity_map(boot)}, out)
    (out / "boot/rom.bin").write_bytes(rom)
    topology = boot.topology
    port = f"socket,path={terminal},server=on,logfile=console.log" if terminal else None
    options = [
        ("-machine", "microvm,acpi=off,pic=on,pit=on,rtc=on,x-option-roms=off,ioapic2=off"),
        ("-accel", "tcg,tb-size=128"),
        ("-cpu", _cpu(boot.level)),
        ("-smp", f"{topology.cores},sockets={len(topology.nodes)},threads=1"),
        ("-m", f"{topology.memory}B"),
        # At a prompt, idle time must pass at its real pace.
        ("-icount", f"shift=0,sleep={'on' if terminal else 'off'}"),
        ("-rtc", "base=2012-01-01T00:00:00,clock=vm"),
        ("-seed", "1"),
        ("-display", "none"),
        ("-chardev", f"{port or 'file,path=console.log'},id=console"),
        ("-serial", "chardev:console"),
        ("-bios", "boot/rom.bin"),
        ("-device", f"loader,file={_quoted(boot.vmlinux)}"),
        *(("-device", f"loader,file={name},addr={at},force-raw=on") for name, at in files.items()),
    ]
    flags = ["-nodefaults", "-no-user-config", "-no-reboot"]
    return [str(program), *flags, *(word for option in options for word in option)]


@dataclass(frozen=True)
class QemuEngine:
    """By default it models and counts everything. Each field is a plugin option of that name."""

    bare: bool = False
    """Only serve the guest's calls to the host, as a baseline for speed benchmarks."""
    survey: bool = False
    """Only count instructions, and write basic-block vectors."""
    snapshots: bool = False
    """Take the snapshots that the file snapshots/points asks for."""
    warm_lines: int = 0
    """How many lines gem5's caches hold. Each snapshot lists recent lines to fill them with."""

    def provenance(self) -> dict[str, str]:
        version = ".".join(map(str, qemu.find().version()))
        return {"qemu": version, "plugin_sha256": cache.file_hash(native.plugin())}

    def abilities(self, config: Config) -> list[str]:
        return ["kernel"] * config.qemu.model_kernel

    def _options(self, config: Config) -> dict[str, object]:
        """What qemu-ext/options.hh reads."""
        counted = any(workload.skip or workload.measure for workload in config.workloads)
        return {
            **asdict(self),
            "hardware": hardware.description(config),
            "profile": config.profile.model_dump(),
            "model_kernel": config.qemu.model_kernel,
            "exact_instructions": counted or self.survey or self.snapshots,
        }

    def simulate(self, plan: Plan, out: Path) -> Outcome:
        found = qemu.find()
        shared_folder.install(plan.config, plan.job, out)
        command = bare_command(found.program, plan.boot, out, plan.terminal)
        if plan.gdb:
            command += ["-S", "-gdb", f"unix:{plan.gdb},server=on,wait=off"]
        # The plugin raises interrupts by sending qtest commands to QEMU over this pair of sockets.
        plugin_end, qemu_end = socket.socketpair()
        with plugin_end, qemu_end:
            fds = [plugin_end.fileno(), qemu_end.fileno()]
            options = {**self._options(plan.config), "qtest_fd": fds[0]}
            (out / "boot/plugin.json").write_text(json.dumps(options, indent=1))
            command += ["-chardev", f"socket,id=pcc,fd={fds[1]}"]
            command += ["-object", "qtest,id=pcc-qtest,chardev=pcc,log=none"]
            command += ["-plugin", f"file={_quoted(native.plugin())},options=boot/plugin.json"]
            tunables = ":".join(f"glibc.malloc.{each}" for each in _HUGE_HEAP)
            env = {**found.env, "GLIBC_TUNABLES": tunables}
            with disks.verified(out):
                return watch.simulate("qemu", command, plan, out, env=env, pass_fds=fds)
