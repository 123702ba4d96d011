"""What a value may be, by NumPy in f64: an array whose first axis holds a low and a high bound.

Bounds meet wherever the arithmetic is exact, so most integers and many sums are checked to the bit.
NaN has NaN for both. An element that rounding could send either way has -inf and inf, and is open.
"""

import itertools
import math

import numpy as np

# Bits of precision, the exponent of the smallest step, and the largest value.
FLOATS = {"e4m3": (4, -9, 448.0), "f16": (11, -24, 65504.0), "bf16": (8, -133, 255 * 2.0**120),
          "f32": (24, -149, float(np.finfo("f4").max)), "f64": (53, -1074, np.finfo("f8").max)}
INTEGERS = {f"{sign}{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if sign == "i"
            else (0, 2**bits - 1) for bits in (8, 16, 32, 64) for sign in "ui"}


def exact(values):
    return np.stack([np.asarray(values, "f8")] * 2)


def is_open(x):
    return (x[0] == -np.inf) & (x[1] == np.inf)


def is_loose(x):
    return x[0] < x[1]


def opened(x, where):
    """Opens those elements, and any with one bound that is not finite."""
    where = where | (np.isnan(x[0]) != np.isnan(x[1])) | is_loose(x) & np.isinf(x).any(0)
    return np.stack([np.where(where, -np.inf, x[0]), np.where(where, np.inf, x[1])])


def widened(x, error):
    error = np.where(np.isfinite(error), error, 0)
    return np.stack([x[0] - error, x[1] + error])


def hull(a, b):
    return opened(np.stack([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])]), False)


def converted(x, to):
    """What :to gives."""
    if to == "bool":
        return opened((x != 0) * 1.0, is_loose(x) & (x[0] <= 0) & (x[1] >= 0))
    if to in INTEGERS:
        y = np.clip(np.rint(np.where(np.isnan(x), 0, x)), *map(float, INTEGERS[to]))
        return opened(y, is_open(x) | is_loose(y) | (abs(y[0]) >= 2**53))
    precision, least, largest = FLOATS[to]
    step = np.maximum(np.frexp(x)[1] - precision, least)
    y = np.ldexp(np.rint(np.ldexp(x, -step)), step)
    beyond = np.copysign(largest if to == "e4m3" else np.inf, y)
    return opened(np.where(abs(y) > largest, beyond, y), is_open(x))


def computed(x, to):
    """An operation's result. Integers wrap. A float may be rounded, or fused into the next."""
    if to in INTEGERS:
        low, high = map(float, INTEGERS[to])
        y = np.where((x < low) | (x > high), (x - low) % (high - low + 1) + low, x)
        return opened(y, is_loose(x) | ~(np.maximum(abs(x[0]), abs(y[0])) < 2**53))
    return opened(x, is_loose(x)) if to == "bool" else hull(x, converted(x, to))


def elementwise(function, *operands):
    """For a function that is monotonic in each operand, or in its only one on each side of 0."""
    corners = [[*x] if is_loose(x).any() else [x[0]] for x in operands]
    if len(corners) == 1 and len(corners[0]) == 2:
        corners[0].append(np.clip(0, *corners[0]))
    values = np.array([function(*corner) for corner in itertools.product(*corners)], "f8")
    unsure = np.isnan(values).any(0) != np.isnan(values).all(0)
    for x in operands:
        unsure = unsure | is_open(x)
    return opened(np.stack([values.min(0), values.max(0)]), unsure)


def erf(x):
    distinct, places = np.unique(x, return_inverse=True)
    return np.array([math.erf(value) for value in distinct])[places].reshape(np.shape(x))


# Each function, and its error in units of the last place, as docs/values.md gives them.
APPROXIMATE = {
    "exp": (np.exp, lambda x, y: y * (3 + 1.2 * x)),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), lambda x, y: y * (5 + 1.2 * x)),
    "silu": (lambda x: x / (1 + np.exp(-x)), lambda x, y: y * (5 + 1.2 * x)),
    "gelu": (lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, lambda x, y: 4 * x),
    **{name: (function, lambda x, y: 4 * y) for name, function in {
        "log": np.log, "rsqrt": lambda x: 1 / np.sqrt(x), "sin": np.sin, "cos": np.cos,
        "tanh": np.tanh, "erf": erf}.items()},
}


def approximate(name, x, to):
    function, ulps = APPROXIMATE[name]
    y = elementwise(function, x)
    size = abs(x).max(0)
    error = ulps(size, abs(y).max(0)) * 2.0 ** (1 - FLOATS[to][0]) + 2.0**-126 * (1 + size)
    if name in ("sin", "cos", "gelu", "silu"):  # They turn, but no slope is over 1.2.
        error = error + 1.2 * (x[1] - x[0])
    unsure = {"rsqrt": (x[0] <= 0) & (x[1] >= 0), "gelu": x[0] == -np.inf, "silu": x[0] == -np.inf}
    return opened(computed(widened(y, error), to), unsure.get(name, False))


def total(x, to, add):
    """A sum in any order. add(array) adds up its axes; it is np.sum or np.cumsum."""
    y, unsure = np.stack([add(x[0]), add(x[1])]), add(is_open(x)) > 0
    finite = np.where(np.isfinite(x), x, 0)
    size = add(abs(finite).max(0))
    if to in INTEGERS:
        return opened(computed(y, to), unsure | (size >= 2**53))
    precision, _, largest = FLOATS[to]
    is_exact = np.zeros(np.shape(size), bool)
    for unit in (1, 2.0**-3, 2.0**-6):
        strays = add((finite[0] % unit != 0) | is_loose(x))
        is_exact |= (strays == 0) & (size <= unit * 2.0**precision)
    # The worst case grows with the count, but a sum that comes near that is a poor one.
    count = add(np.ones(x.shape[1:]))
    error = size * np.minimum(2 * count, 512 + np.sqrt(count)) * 2.0**-precision
    return opened(widened(y, np.where(is_exact, 0, error)), unsure | (size > largest / 2))


def place(x, find, axis):
    """find is np.argmax or np.argmin. The place is sure if the worst case for it still picks it."""
    worst, best = x if find is np.argmax else x[::-1]
    first = find(worst, axis=axis, keepdims=True)
    rivals = best.copy()
    np.put_along_axis(rivals, first, np.take_along_axis(worst, first, axis), axis)
    unsure = find(rivals, axis=axis, keepdims=True) != first
    return opened(exact(first), unsure | is_open(x).any(axis, keepdims=True))
