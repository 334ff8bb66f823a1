"""Runs the guest on QEMU, and hands it to gem5 for windows in detail."""
