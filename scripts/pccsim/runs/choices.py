"""Makes a Config from the flags of the command line, which studies and the API share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pccsim.build import gem5 as gem5_build
from pccsim.config.settings import Config
from pccsim.inputs.attachments import Attachments
from pccsim.runs.resolve import resolve


def configure(
    *,
    engine: str | None = None,
    gem5: Path | None = None,
    policy: str = "pcc",
    machine: str = "haswell",
    workload: str | Sequence[str] = (),
    graph: str | None = None,
    command: Sequence[str] = (),
    programs: Sequence[str] = (),
    client: str | None = None,
    attachments: Attachments | None = None,
    sample: bool = False,
    settings: Mapping[str, object] | None = None,
) -> Config:
    """Each argument is the flag of that name. The engine is gem5 if one is configured."""
    settings = {**({"sample.enabled": True, "cpu": "o3"} if sample else {}), **(settings or {})}
    timed = settings.get("cpu", "atomic") != "atomic" or "gem5.script" in settings
    return resolve(
        engine=engine or ("gem5" if timed or gem5_build.named(gem5) else "qemu"),
        policy=policy,
        machine=machine,
        workload=[workload] if isinstance(workload, str) else workload,
        graph=graph,
        command=command,
        programs=programs,
        client=client,
        attachments=attachments,
        settings=settings,
    )
