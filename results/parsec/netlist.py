"""Prints a stand-in for canneal's native input, whose elements each have five random inputs."""

import random
from itertools import count, islice, product
from string import ascii_lowercase

ELEMENTS, SIDE = 2_500_000, 1600

words = (word for length in count(1) for word in product(ascii_lowercase, repeat=length))
names = ["".join(word) for word in islice(words, ELEMENTS)]
draws = random.Random(1)
print(ELEMENTS, SIDE, SIDE, sep="\t")
for name in names:
    print("\t".join([name, draws.choice("12"), *draws.choices(names, k=5), "END"]))
