"""Writes the job: the scripts that the guest's init carries out for one run."""
