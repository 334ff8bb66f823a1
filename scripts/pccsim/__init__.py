"""A full-system model of the Promotion Candidate Cache, on gem5 and QEMU."""

__version__ = "0.1.0"

only_simulating = False
"""A command that will describe no setting or metric sets this before it imports any."""
