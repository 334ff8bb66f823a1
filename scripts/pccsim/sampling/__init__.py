"""Estimates a long run's cycles: QEMU runs all of it, and gem5 times short windows."""
