"""What a run works on: the shipped workloads, suites, graphs and users' own files."""
