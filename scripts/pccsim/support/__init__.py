"""What any part may need: errors, units, child processes, progress and the cache."""
