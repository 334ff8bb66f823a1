"""The commands, in groups. cli.py gathers them."""
