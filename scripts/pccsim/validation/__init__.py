"""Runs whose figures stand beside a reference, and the page that they make."""
