"""The features of a run. Each has one module, and shared code loops over them.

base.py has what a feature can do. The whole Config and the whole table of metrics are put together
here, from the shared ones, the features' and the shipped policies'.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from pccsim.config import policies, settings
from pccsim.config.declarations import reset
from pccsim.features import base
from pccsim.features.client import Client
from pccsim.features.faults import Faults
from pccsim.features.file_pages import FilePages
from pccsim.features.fragmentation import Fragmentation
from pccsim.features.giant_pages import GiantPages
from pccsim.features.hugetlb import Hugetlb
from pccsim.features.kernel_options import KernelOptions
from pccsim.features.mmu import MmuPlugin
from pccsim.features.page_tables import PageTables
from pccsim.features.samplers import Samplers
from pccsim.features.tuning import Tuning
from pccsim.features.vm import VirtualMachine
from pccsim.schema import metrics
from pccsim.support.models import extended

FEATURES = (
    Faults,
    FilePages,
    Tuning,
    KernelOptions,
    VirtualMachine,
    PageTables,
    Fragmentation,
    Hugetlb,
    GiantPages,
    MmuPlugin,
    Samplers,
    Client,
)
"""In the order in which they set the guest up."""


class Setup(base.Setup):
    FEATURES = FEATURES


def declared(name: str) -> tuple[str, ...]:
    """What all the features list under one of Feature's names, such as RESET."""
    return tuple(each for feature in FEATURES for each in getattr(feature, name))


def plain(config: settings.Config) -> settings.Config:
    """The same workloads under base, with no budget, timing, profiles or added hardware."""
    own = ("policy", "knobs", "os.budget", "os.fault", "os.promotion_bias_process", "tracker.")
    timing = ("cpu", "sample.enabled", "gem5.params", "gem5.script", "gem5.caches")
    return reset(config, (*own, *timing, "profile.", "kernel.trace", *declared("RESET")))


def _joined(name: str, parts: Iterable[type[BaseModel]]) -> Any:
    """A class with the fields of all the parts. Groups of the same name are joined in turn."""
    offered = list(dict.fromkeys(parts))
    leaves = [part for part in offered if sum(issubclass(each, part) for each in offered) == 1]
    if len(leaves) == 1:
        return leaves[0]
    groups: dict[str, list[type[BaseModel]]] = {}
    for key, field in (item for part in leaves for item in part.model_fields.items()):
        if isinstance(field.default, BaseModel):
            groups.setdefault(key, []).append(type(field.default))
    kinds = {key: _joined(key.title(), each) for key, each in groups.items()}
    fields: dict[str, Any] = {key: (kind, kind()) for key, kind in kinds.items()}
    return extended(name, tuple(reversed(leaves)), __name__, **fields)


if TYPE_CHECKING:
    Config = settings.Config
    Metrics = metrics.Metrics
else:
    Config = policies.with_settings(_joined("Config", (each.SETTINGS for each in FEATURES)))
    Metrics = _joined("Metrics", (each.METRICS for each in FEATURES))
