"""A full-system model of the Promotion Candidate Cache, on gem5 and QEMU."""

import sys

from pccsim.support.moved import MovedModules

__version__ = "0.1.0"

sys.meta_path.insert(0, MovedModules())
