"""What a run is asked to do: settings, machines and their validation."""
