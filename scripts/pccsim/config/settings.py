"""Every setting of a run. Each docstring is what `pccsim settings` prints."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pccsim.config.machine import Machine, count_sets
from pccsim.config.values import (
    Amount,
    Count,
    File,
    Group,
    Lines,
    Name,
    Numbers,
    Share,
    Size,
    Text,
    Unsettable,
    between,
)
from pccsim.support.units import GIB

MAX_PROCESSES = 16
OptionalCount = Annotated[Count | None, Unsettable]
OptionalNumbers = Annotated[Numbers | None, Unsettable]
OptionalFile = Annotated[File | None, Unsettable]
MAX_WINDOWS = 1000


class Pcc(Group):
    entries: Count = between(1, 4096, 128)
    """Entries of the 2MB PCC."""
    ways: Count = 0
    """Its ways; 0 is fully associative."""
    giant_entries: Count = between(1, 4096, 8)
    """Entries of the 1GB PCC."""
    giant_ways: Count = 0
    """Its ways; 0 is fully associative."""
    counter_bits: Count = between(2, 31, 8)
    """Width of each entry's counter."""
    replacement: Literal["lru", "lfu"] = "lru"
    """lru, as in the paper's text, or lfu, as in its artifact."""
    cold_filter: bool = True
    """Ignore a walk that finds its region's accessed bit clear."""
    shared: bool = False
    """One PCC for all cores."""
    interval: Count = between(30, 1 << 48, 6_000_000)
    """Accesses or nanoseconds between dumps. It is every policy's time scale."""
    clock: Literal["accesses", "time"] = "accesses"
    """What the interval counts: a core's user accesses, or guest time."""
    dump_when_full: bool = False
    """Also dump as soon as the 2MB PCC is full."""
    train_on_wrong_path: bool = True
    """Let O3 walks that never retire train the PCC."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        count_sets(self.entries, self.ways)
        count_sets(self.giant_entries, self.giant_ways)
        return self


class Tracker(Group):
    file: OptionalFile = None
    """Your own tracker in the PCC's place: a C++ file, or a library built from one."""
    settings: dict[Name, Text] = Field(default_factory=dict)
    """Its settings, as tracker.settings.NAME."""

    @model_validator(mode="after")
    def _has_a_reader(self) -> Self:
        if self.settings and not self.file:
            raise ValueError("its settings need a tracker.file")
        return self


class Profile(Group):
    walks: bool = False
    """Write walks.csv: walks by 2MB region and by time."""
    reuse: bool = False
    """Write reuse.csv, on QEMU: each page's reuse distance at 4KB and 2MB."""


class Os(Group):
    budget: Annotated[Amount | None, Unsettable] = None
    """The cap on live huge pages: 4% of the footprint, or 16MiB."""
    fragmentation: Annotated[Share | None, Unsettable] = None
    """Cap free memory, and pin a page in this share of its 2MB blocks."""
    margin: Amount = "35%"
    """Free memory beyond the footprint under fragmentation; at least 32MiB is left."""
    start: Annotated[Literal["region", "process"] | None, Unsettable] = None
    """When the policy starts: with the region, or the process (pcc-adaptive's default)."""
    regions_to_promote: Count = between(0, 1 << 20, 128)
    """Promotions in a round."""
    promotion_policy: Count = between(0, 1, 1)
    """0 serves processes in turn; 1 takes the highest frequency first."""
    promotion_bias_process: OptionalNumbers = None
    """Workloads to serve first, numbered from 0."""
    promotion_core: OptionalCount = None
    """The core that promotes; by default the last."""
    promote_zero_count: bool = False
    """Promote entries that were inserted and never hit."""
    demotion: bool = False
    """Let pcc split a huge page to make room for a better candidate."""
    giant_policy: Count = between(0, 1, 0)
    """1GB advice: 0 compares the two PCCs; 1 counts walks to 2MB pages."""
    giant_min_walks: OptionalCount = None
    """The fewest walks in a round that earn 1GB advice; by default the driver's."""
    cpu_bind: OptionalNumbers = None
    """The cores that workloads may use, as numactl --physcpubind."""
    mem_bind: OptionalNumbers = None
    """The nodes that workloads take memory from."""
    mem_mode: Literal["bind", "interleave", "preferred"] = "bind"
    """How they use those nodes, as numactl's options of these names."""
    data_node: OptionalCount = None
    """The node of a shipped workload's arrays. mem_bind then places its page tables."""
    min_free_kbytes: Count = between(1024, 1 << 20, 4096)
    """Linux's free reserve, the same under every policy."""
    compaction_proactiveness: Count = between(0, 100, 0)
    """Linux's background compaction, the same under every policy."""


class Adaptive(Group):
    persistence: Count = between(1, 1000, 3)
    """Rounds for which a region must be hot."""
    min_walks: Count = between(1, 1 << 48, 1024)
    """Walks that make a round hot."""


class Hawkeye(Group):
    regions: Count = between(0, 1 << 20, 8)
    """Promotions in a round: 8 in the PCC paper; 128 equals pcc's rate."""
    weight: Count = between(1, 100, 10)
    """The newest scan's weight in the moving average, in percent."""
    huge_faults: bool = False
    """Also give huge pages at fault time, as the HawkEye kernel does."""
    prezero: Count = between(0, 1024, 0)
    """Zeroed 2MB pages to keep ready for those faults."""
    bloat_pages: Count = between(0, 512, 0)
    """All-zero 4KB pages that get a huge page split under pressure; 0 is never."""
    walk_cycles: Count = between(1, 10000, 22)
    """Cycles a walk that hawkeye-pmu assumes where the engine has no timing."""


class Ingens(Group):
    utilisation: Count = between(1, 100, 90)
    """The percentage of a region's pages that must be mapped."""


class Hugetlb(Group):
    size: Literal["2M", "1G"] = "2M"
    """The size of the explicit huge pages."""


class Sample(Group):
    enabled: bool = False
    """Time only windows of the region."""
    method: Literal["auto", "handoff", "gem5"] = "auto"
    """What runs between windows: QEMU, or gem5's atomic CPU. auto takes QEMU if it is there."""
    fall_back: bool = False
    """Hand-off: use gem5 alone if the windows cannot be placed. auto turns this on."""
    windows: Count = between(10, MAX_WINDOWS, 30)
    """Hand-off: windows of user code, unless the period is set."""
    select: Literal["periodic", "bbv"] = "periodic"
    """Hand-off: spread windows evenly, or over clusters of basic-block vectors."""
    simpoints: OptionalFile = None
    """Hand-off: your SimPoint file, in place of that choice."""
    weights: OptionalFile = None
    """The weights that go with it."""
    interval: OptionalCount = None
    """The instructions in each of its intervals."""
    tlb_warmup: Count = between(1, 1 << 40, 100_000)
    """Hand-off: user instructions on the atomic CPU before each window's warmup."""
    period: OptionalCount = None
    """User instructions from one window to the next; by default sized from the workload."""
    window: Count = between(100, 1 << 40, 8000)
    """User instructions that a window measures; 50k by default after a hand-off."""
    warmup: Count = between(1, 1 << 40, 2000)
    """User instructions in detail before each window."""
    policy_ops: Count = between(1, 1 << 60, 10_000_000)
    """Policy micro-ops to run in detail; past these, a tenth are."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.period is not None and self.period < 2 * (self.window + self.warmup):
            raise ValueError("the period must be at least twice the window and its warmup")
        given = [part is not None for part in (self.simpoints, self.weights, self.interval)]
        if any(given) and not all(given):
            raise ValueError("simpoints, weights and interval must be given together")
        if self.method == "gem5" and self.weighted:
            raise ValueError("weighted regions need sample.method=handoff")
        return self

    @property
    def hands_off(self) -> bool:
        return self.enabled and self.method == "handoff"

    @property
    def weighted(self) -> bool:
        return self.select != "periodic" or self.simpoints is not None


class Kernel(Group):
    source: Annotated[str | None, Unsettable] = None
    """A Linux 6.12.y tree or tarball; by default Debian's."""
    debug: bool = False
    """Build with lockdep, DEBUG_VM, KASAN and the KUnit tests."""
    trace: str = Field("", pattern=r"^[A-Za-z0-9_:*,]*$")
    """Tracepoints to bring back in trace.txt, such as pcc:*,compaction:*."""


class Gem5(Group):
    checkpoints: bool = True
    """Reuse checkpoints of the booted guest and the loaded workload."""
    load: Literal["gem5", "qemu"] = "gem5"
    """Which simulator boots and loads. QEMU is far sooner, and hands the guest over."""
    script: OptionalFile = None
    """Your own gem5 script, which calls pccsim_gem5.attach()."""
    params: Lines = ()
    """Assignments to any SimObject's parameters, as for gem5's --param."""
    check_hits: bool = False
    """Compare every TLB hit with the page tables."""
    debug_flags: str = Field("", pattern=r"^[A-Za-z0-9_,]*$")
    """gem5 debug flags for the region, such as PCC or PCCWalk."""


class Qemu(Group):
    model_kernel: bool = True
    """Send the kernel's accesses through the TLBs too. Off is faster for kernel-heavy runs."""


class Limits(Group):
    seconds: OptionalCount = None
    """Host seconds that one simulation may take."""
    instructions: OptionalCount = None
    """User instructions in all; a shipped workload gets 50 times its estimate."""
    stall: OptionalCount = None
    """Kernel instructions with no user one; by default 1G plus one a byte of memory."""
    idle_seconds: Count = between(1, 1_000_000, 10)
    """Guest seconds for which nothing may run."""
    output: Size = 64 * GIB
    """All that the workloads may write to the host: their streams and --output files."""


class Expected(Group):
    """What a program must have written."""

    output: str
    """One of its outputs, or "-" for standard output and "!" for standard error."""
    pattern: str | None = None
    file: str | None = None
    absolute: float = 0
    relative: float = 0
    ignore_case: bool = False


class Workload(Group):
    name: str
    parameters: dict[str, int | str] = Field(default_factory=dict)
    """A shipped workload's parameters, with defaults filled in."""
    command: tuple[str, ...] = ()
    """For a user's own program: its path and arguments."""
    folder: str = "/work"
    """Its working folder in the guest."""
    user: str | None = None
    """The name or number of the user that it runs as, if not root."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """Its host files and folders, by their paths in the guest."""
    outputs: tuple[str, ...] = ()
    stdin: str | None = None
    environment: dict[str, str] = Field(default_factory=dict)
    expected: tuple[Expected, ...] = ()
    memory: Count | None = None
    """What a suite says that it needs."""
    region: Literal["markers", "whole"] = "markers"
    skip: Count = between(0, 1 << 60, 0)
    measure: Count = between(0, 1 << 60, 0)
    """With `skip`, it narrows a whole program to so many user instructions."""
    cores: OptionalNumbers = None
    nodes: OptionalNumbers = None

    @model_validator(mode="after")
    def _can_count(self) -> Self:
        if (self.skip or self.measure) and self.region == "markers":
            raise ValueError("skip and measure count from exec, so leave region=markers out")
        if self.measure and self.outputs and self.name == "program":
            raise ValueError("measure stops the program early, so it cannot have an --output")
        return self


class Config(Group):
    engine: Literal["gem5", "qemu"]
    policy: str
    cpu: Literal["atomic", "timing", "o3"] = "atomic"
    """gem5's CPU model for the region: atomic, timing or o3."""
    seed: Count = between(0, (1 << 32) - 1, 1)
    """Seeds graphs, workloads and the placing of sampled windows."""
    workloads: tuple[Workload, ...]
    machine: Machine
    image: OptionalFile = None
    """A raw disk image to be the guest's root, copy-on-write."""
    pcc: Pcc = Pcc()
    tracker: Tracker = Tracker()
    knobs: dict[Name, Count] = Field(default_factory=dict)
    """Your own policy's tunables, as knobs.NAME."""
    profile: Profile = Profile()
    os: Os = Os()
    adaptive: Adaptive = Adaptive()
    hawkeye: Hawkeye = Hawkeye()
    ingens: Ingens = Ingens()
    hugetlb: Hugetlb = Hugetlb()
    sample: Sample = Sample()
    kernel: Kernel = Kernel()
    gem5: Gem5 = Gem5()
    qemu: Qemu = Qemu()
    limits: Limits = Limits()

    @field_validator("workloads")
    @classmethod
    def _run_together(cls, workloads: tuple[Workload, ...]) -> tuple[Workload, ...]:
        if not 1 <= len(workloads) <= MAX_PROCESSES:
            raise ValueError(f"give 1 to {MAX_PROCESSES}")
        if len({workload.region for workload in workloads}) > 1:
            raise ValueError("all must have the same kind of region; give each region=whole")
        if len(workloads) > 1 and any(w.skip or w.measure for w in workloads):
            raise ValueError("skip and measure need a run with one workload")
        return workloads

    @model_validator(mode="after")
    def _engine_can(self) -> Self:
        if self.engine == "qemu":
            if self.cpu != "atomic" or self.sample.enabled:
                raise ValueError("QEMU has no timing; cpu and --sample need --engine gem5")
            if self.gem5.check_hits or self.gem5.debug_flags:
                raise ValueError("gem5.check_hits and gem5.debug_flags need --engine gem5")
            if self.gem5.params or self.gem5.script:
                raise ValueError("gem5.params and gem5.script need --engine gem5")
        if self.gem5.script and (self.sample.enabled or self.gem5.load == "qemu"):
            raise ValueError("your own gem5 script runs from boot, with no sampling or hand-off")
        if self.engine == "gem5" and self.profile.reuse:
            raise ValueError("profile.reuse needs --engine qemu")
        if self.engine == "gem5" and not self.qemu.model_kernel:
            raise ValueError("qemu.model_kernel=false needs --engine qemu")
        if self.sample.enabled and self.cpu == "atomic":
            raise ValueError("sampling needs cpu=timing or cpu=o3")
        return self

    @model_validator(mode="after")
    def _names_what_exists(self) -> Self:
        os, machine = self.os, self.machine
        lists = [
            ("os.cpu_bind", os.cpu_bind, machine.cores, "core"),
            ("os.promotion_core", (os.promotion_core or 0,), machine.cores, "core"),
            ("os.data_node", (os.data_node or 0,), machine.sockets, "node"),
            ("os.mem_bind", os.mem_bind, machine.sockets, "node"),
            (
                "os.promotion_bias_process",
                os.promotion_bias_process,
                len(self.workloads),
                "workload",
            ),
            *((w.name, w.cores, machine.cores, "core") for w in self.workloads),
            *((w.name, w.nodes, machine.sockets, "node") for w in self.workloads),
        ]
        if os.data_node is not None and any(workload.command for workload in self.workloads):
            raise ValueError("os.data_node works only for the shipped workloads")
        for name, numbers, count, thing in lists:
            if numbers and max(numbers) >= count:
                raise ValueError(f"{name} names {thing} {max(numbers)}; the last is {count - 1}")
        return self

    @property
    def whole_program(self) -> bool:
        """Whether the region starts at exec, before there is a footprint to see."""
        return self.workloads[0].region == "whole" and not self.workloads[0].skip
