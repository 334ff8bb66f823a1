"""Figures and a page for the runs under a folder."""
