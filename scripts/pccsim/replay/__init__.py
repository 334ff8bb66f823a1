"""Replays a run's promotions on the host's own hardware, as the PCC paper did."""
