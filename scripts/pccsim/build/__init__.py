"""Builds, into the cache, everything that a run needs."""
