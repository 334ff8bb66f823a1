"""What a run is asked to do: its settings, its machine and its policy."""
