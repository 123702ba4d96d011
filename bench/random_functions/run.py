"""Checks seeded random functions against NumPy: each under lt.fn, and an operation at a time.

Usage: run.py LUNATILE FIRST COUNT cpu|emulator|cuda
"""

import collections
import functools
import multiprocessing
import os
import select
import subprocess
import sys
import tempfile

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import bounds
from draw import Function, braces

PATIENCE_SECONDS = 300
MOST_FAILURES = 40
# More than these would leave too much untested.
MOST_REFUSED, MOST_OPEN = 0.08, 0.1

np.seterr(all="ignore")
worker = None
eager_function = functools.lru_cache(1)(Function)


class Failure(Exception):
    """Its arguments are what went wrong, and perhaps a line of Lua that shows it."""


def execute(script, way):
    """The type, shape and values of each of a script's results, and then of its buffers."""
    global worker
    worker = worker or subprocess.Popen(
        [sys.argv[1], os.path.join(os.path.dirname(__file__), "worker.lua")],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    worker.stdin.write(f"{way} {len(script)}\n{script}".encode())
    worker.stdin.flush()
    is_ready = select.select([worker.stdout], [], [], PATIENCE_SECONDS)[0]
    tensors = []
    while is_ready and (line := worker.stdout.readline().decode()):
        kind, *words = line.split()
        if kind == "done":
            return tensors
        if kind == "error":
            problem = worker.stdout.read(int(words[0])).decode(errors="replace")
            break
        shape = tuple(map(int, words))
        values = np.frombuffer(worker.stdout.read(8 * int(np.prod(shape))), "f8")
        tensors.append((kind, values.reshape(shape)))
    else:
        problem = "the process died" if is_ready else "it did not end"
    worker.kill()  # An error may have left a GPU unusable.
    worker.wait()
    worker = None
    raise Failure(problem)


def compare(function, tensors, counts):
    expected = [(f"{group}[{i + 1}]", value) for group in ("results", "buffers")
                for i, value in enumerate(getattr(function, group))]
    if len(tensors) != len(expected):
        raise Failure(f"it gave {len(tensors) - len(function.buffers)} results")
    for (name, value), (type_name, got) in zip(expected, tensors):
        if (type_name, got.shape) != (value.type, value.shape):
            raise Failure(f"{name} is {type_name} {braces(got.shape)} but should be {value.type} "
                          f"{braces(value.shape)}", f"print({name})")
        x = bounds.converted(value.read(), value.type)
        is_open = bounds.is_open(x)
        is_wrong = ~(is_open | (x[0] <= got) & (got <= x[1]) | np.isnan(x[0]) & np.isnan(got))
        if is_wrong.any():
            at = tuple(map(int, np.argwhere(is_wrong)[0]))
            low, high = x[0][at], x[1][at]
            raise Failure(f"{name} is wrong at {is_wrong.sum()} of {got.size} elements: "
                          f"{braces(at)} is {got[at]} but should be {low}"
                          + f" to {high}" * bool(low < high),
                          f"print({name}:get({', '.join(map(str, at))}))")
        if name.startswith("results") and got.size:
            counts["results", "all"] += 1
            counts["results", "open"] += is_open.mean()
            counts["results", "exact"] += 1 - bounds.is_loose(x).mean()


def attempt(seed, way, counts, most_steps=np.inf):
    """Returns the report of a failure, or None."""
    device = sys.argv[4]
    device += (":sm_80" if seed % 4 == 0 else ":sm_90a") * (device == "emulator")
    function = eager_function(seed, most_steps)
    function = Function(seed, most_steps, function) if way == "fused" else function
    script = function.script(device)
    counts.update(("features", name) for name in function.features if way == "fused")
    try:
        compare(function, execute(script, way), counts)
    except Failure as failure:
        problem, *shown = failure.args
        if "overlap" in problem and function.features & {"write", "scatter"} \
                and (way == "eager" or "shared buffer" in function.features):
            counts["refused for an overlap", way] += 1
            return None
        if most_steps == np.inf:  # The fewest steps that fail make the shortest script.
            for steps in range(1, function.steps):
                if shorter := attempt(seed, way, collections.Counter(), steps):
                    return shorter
        if way == "eager":
            script = script.replace("... or lt.fn", "function(f) return f end")
        problem = problem.replace("\n", "\n-- ")
        return f"-- Seed {seed}, {way}: {problem}\n{script}{''.join(shown)}\n"
    return None


def check(seed):
    counts = collections.Counter()
    return attempt(seed, "fused", counts) or attempt(seed, "eager", counts), counts


def main(first, count):
    counts, checked, failures = collections.Counter(), 0, 0
    jobs = int(os.environ.get("LUNATILE_JOBS") or len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(LUNATILE_CACHE=cache, LUNATILE_EMULATOR_THREADS="1")
        with multiprocessing.get_context("fork").Pool(min(jobs, count)) as pool:
            for report, more in pool.imap_unordered(check, range(first, first + count)):
                counts.update(more)
                checked, failures = checked + 1, failures + bool(report)
                print(report + "\n" if report else "", end="", file=sys.stderr, flush=True)
                if failures == MOST_FAILURES:
                    break
    print("features:", ", ".join(f"{name} {number}" for (group, name), number
                                 in sorted(counts.items()) if group == "features"))
    exact, unsure = (counts["results", key] / max(counts["results", "all"], 1)
                     for key in ("exact", "open"))
    fused, eager = (counts["refused for an overlap", way] for way in ("fused", "eager"))
    print(f"{checked} seeds from {first} on {sys.argv[4]}: {failures} failed. An overlap was "
          f"refused in {fused} under lt.fn and {eager} outside it. Of the average result, "
          f"{exact:.0%} has one right value, and {unsure:.1%} is left open", file=sys.stderr)
    if count >= 1000 and (max(fused, eager) > MOST_REFUSED * count or unsure > MOST_OPEN):
        sys.exit("too much was left untested")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main(int(sys.argv[2]), int(sys.argv[3]))
