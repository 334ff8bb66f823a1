"""One run from its settings to its result, and a comparison of several policies."""
