"""The types of what an engine produces: its counters, its outcome and the shared metrics."""
