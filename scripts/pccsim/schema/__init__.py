"""The types of what a run produces: the engine's outcome, the metrics and result.json."""
