"""Times one case of host.tsv in NumPy.

Usage: host.py LINE A B RUNS SAMPLES

It saves the operands to the files A and B. It prints the seconds of the fastest run, and then
elements that are evenly spaced along the result's diagonal.
"""

import sys
import time

import numpy as np

line, path, other_path, runs, samples = sys.argv[1:]
_, _, element, shape, _, expression = line.split("\t")
dtype = f"{element[0]}{int(element[1:]) // 8}"
shape = [int(size) for size in shape.split(",")]
random = np.random.default_rng(1)
a, b = (random.integers(0, 80, shape, "u1").astype(dtype) for _ in range(2))
for name, operand in (path, a), (other_path, b):
    with open(name, "wb") as file:
        np.save(file, operand)
values = a.tolist() if "values" in expression else None

compute, fastest = compile(expression, "host.tsv", "eval"), np.inf
for _ in range(int(runs)):
    result = None
    start = time.perf_counter()
    result = eval(compute)
    fastest = min(fastest, time.perf_counter() - start)
print(fastest)
for i in range(1, int(samples) + 1):
    print(float(result[tuple((size - 1) * i // int(samples) for size in result.shape)]))
