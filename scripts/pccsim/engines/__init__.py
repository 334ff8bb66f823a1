"""The simulators, each behind the interface in base.py."""
