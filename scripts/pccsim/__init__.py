"""A full-system model of the Promotion Candidate Cache, on gem5 and QEMU."""

__version__ = "0.1.0"
