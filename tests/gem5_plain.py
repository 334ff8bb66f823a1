"""A gem5 script that runs gem5's own fs.py, and attaches the PCC to the System that it makes."""

import json
import os
import runpy
import sys
from pathlib import Path

import pccsim_gem5

configs = Path(os.environ["GEM5_CONFIGS"])
sys.path.insert(0, str(configs))

from common import Simulation  # noqa: E402

simulate = Simulation.run


def attach_and_simulate(options, root, system, future):
    pccsim_gem5.attach(system, system.cpu)
    simulate(options, root, system, future)


Simulation.run = attach_and_simulate
kernel = json.loads(Path(os.environ["PCCSIM_SPEC"]).read_text())["kernel"]
disk = Path("empty.img").resolve()
disk.write_bytes(bytes(1 << 20))
sys.argv[1:] = ["--kernel", kernel, "--disk-image", str(disk)]
sys.argv += ["--mem-size=256MiB", "--cpu-clock=3.2GHz", "--caches"]
sys.path[0] = str(configs / "deprecated/example")
runpy.run_path(str(configs / "deprecated/example/fs.py"))
