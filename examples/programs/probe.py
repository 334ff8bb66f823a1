"""Fills a large dict, and probes it at random."""

KEYS = 400_000
PRIME = 2_147_483_647

table = {key * 48271 % PRIME: key for key in range(KEYS)}
state, total = 1, 0
for _ in range(KEYS):
    state = state * 16807 % PRIME
    total += table[state % KEYS * 48271 % PRIME]
print(len(table), total)
