"""Builds and runs the gem5 system that pccsim simulates. configs/gem5 has the scripts."""
