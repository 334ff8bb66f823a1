"""gem5 and QEMU behind the interface in base.py, and the code that watches them run."""
