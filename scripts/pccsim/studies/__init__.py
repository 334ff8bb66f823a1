"""Sweeps over settings: study files, the runs that they ask for, and their table."""
