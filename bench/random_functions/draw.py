"""Draws a function from a seed: a Lua script, and the bounds of all that it returns and writes.

No draw depends on the data, so a seed gives the same script whether or not results are rounded.
"""

import functools
import math
import random

import numpy as np

import bounds as B
from bounds import FLOATS, INTEGERS

TYPES = ["f32"] * 8 + ["bf16"] * 4 + ["f16", "f64", "i32"] * 2 + [
    "e4m3", "i8", "u8", "i16", "u32", "i64", "bool"]
NARROW = ("bf16", "f16", "e4m3")
SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 12, 16, 17, 32, 33]
LONG = [64, 77, 100, 128, 130, 256, 257, 1000, 1024, 2051, 4096]
MOST_ELEMENTS = 2_100_000

PRELUDE = """local lt = require "lunatile"
local dev, wrap = lt.device "%s", ... or lt.fn
local function buffer(type, size, seed, low, count, step, rarity)
  local values, odd = {}, { 0 / 0, 1 / 0, -1 / 0 }
  for i = 1, size do
    local hash = (i + seed) * (i + seed) * 0x9E3779B97F4A7C15 >> 32
    values[i] = rarity and odd[(hash >> 8) %% rarity] or (low + hash %% count) * step
  end
  return dev:from_table(type, values)
end"""

ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide,
              "//": np.floor_divide, "%": np.mod, "maximum": np.maximum, "minimum": np.minimum}
COMPARISONS = {name: getattr(np, name) for name in
               ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")}
BITWISE = {"&": np.bitwise_and, "|": np.bitwise_or, "~": np.bitwise_xor, "<<": np.left_shift,
           ">>": np.right_shift}
EXACT = {"-": np.negative, "abs": np.abs, "relu": lambda x: np.maximum(x, 0), "floor": np.floor,
         "round": np.rint, "sqrt": np.sqrt}


class Unfit(Exception):
    """The step does not suit the values that were drawn for it."""


def require(condition):
    if not condition:
        raise Unfit


def braces(items):
    return "{" + ", ".join(map(str, items)) + "}"


def promoted(a, b):
    if a.type is None or b.type is None:
        number, other = (a, b) if a.type is None else (b, a)
        require(other.type not in (None, "bool"))
        return "f32" if number.is_float and other.type in INTEGERS else other.type
    types = {a.type, b.type} - {"bool"} or {"bool"}
    floats = [name for name in FLOATS if name in types]
    if floats:
        return "f32" if floats == ["f16", "bf16"] else floats[-1]
    holding = [name for name, (low, high) in INTEGERS.items() if "bool" not in types
               and all(low <= INTEGERS[t][0] and INTEGERS[t][1] <= high for t in types)]
    require(holding or "bool" in types)
    return holding[0] if holding else "bool"


def working(type_name):
    return "f32" if type_name in NARROW else type_name


class Value:
    """A view: the place in `memory` of each element. A number has no type."""

    def __init__(self, text, type_name, memory, places, writable=False, is_float=False,
                 origin=None):
        self.text, self.type, self.memory, self.places = text, type_name, memory, np.asarray(places)
        self.writable, self.is_float, self.shape = writable, is_float, self.places.shape
        self.origin = origin

    def read(self, to=None):
        x = self.memory[:, self.places]
        if to in FLOATS and self.type not in FLOATS:
            return B.converted(x, working(to))
        return x

    def view(self, text, places, writable=True):
        return Value(self.text + text, self.type, self.memory, places, self.writable and writable,
                     origin=self.origin)


class Function:
    def __init__(self, seed, most_steps=math.inf, eager=None):
        """Each narrow result is rounded, unless the same function is given as it runs `eager`ly.

        That says which are returned or multiplied, and so may be read back after they are stored.
        """
        self.random, self.eager, self.stored = random.Random(seed), eager, set()
        self.pick, self.integer = self.random.choice, self.random.randint
        self.setup, self.body, self.buffers, self.parameters, self.fields = [], [], [], [], []
        self.pool, self.unused, self.features, self.names = [], [], set(), 0
        self.is_large, self.has_specials = self.chance(0.07), self.chance(0.3)
        self.main_type = self.pick(TYPES)
        self.pool.append(self.argument(self.first_shape()))
        steps = ([self.binary] * 6 + [self.unary] * 3 + [self.view] * 4 + [self.write] * 2
                 + [self.reduce] * (9 if self.is_large else 3) + [self.normalise] * 2
                 + [self.convert, self.select, self.cumsum, self.gather, self.scatter, self.concat,
                    self.coordinates, self.bitwise] + [self.product] * 3)
        wanted, self.steps = self.integer(2, 5 if self.is_large else 9), 0
        while self.steps < min(wanted, most_steps):
            step, lengths = self.pick(steps), [(part, len(part)) for part in (
                self.setup, self.body, self.buffers, self.parameters, self.fields)]
            state = self.pool[:], self.unused[:], set(self.features)
            try:
                step(self.pool[-1] if self.chance(0.65) else self.pick(self.pool))
                self.features.add(step.__name__)
                self.steps += 1
            except Unfit:
                self.pool, self.unused, self.features = state
                for part, length in lengths:
                    del part[length:]
        self.results = self.unused + [value for value in self.pool if value not in self.unused
                                      and self.chance(0.06)]
        self.stored |= {value.origin for value in self.results}
        self.note("large", self.is_large)
        self.note("several results", len(self.results) > 1)
        self.note("empty", any(0 in value.shape for value in self.pool))
        self.note("scalar", any(value.shape == () for value in self.pool))

    def script(self, device):
        names = [name for name, _ in self.parameters] + ["t"] * bool(self.fields)
        given = [text for _, text in self.parameters] + [
            braces(f"{name} = {text}" for name, text in self.fields)] * bool(self.fields)
        returned = ["return " + ", ".join(value.text for value in self.results)]
        return "\n".join([
            PRELUDE % device, *self.setup, f"local f = wrap(function({', '.join(names)})",
            *("  " + line for line in self.body + returned * bool(self.results)), "end)",
            f"local results = {{ f({', '.join(given)}) }}",
            f"local buffers = {braces(value.text for value in self.buffers)}\n"])

    # ---- Drawing values ----

    def chance(self, share):
        return self.random.random() < share

    def note(self, feature, holds=True):
        self.features |= {feature} if holds else set()

    def name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def first_shape(self):
        if self.is_large:
            long = int(10 ** self.random.uniform(4, 6))
            shape = [long - long % self.pick([1, 8, 1024])]
            rows = self.integer(1, min(6, 1_000_000 // long))
            return self.pick([shape, [rows] + shape, [rows] + shape, shape + [rows]])
        shape = [self.pick(SIZES) for _ in range(self.pick([0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4]))]
        for size, share in ((self.pick(LONG), 0.4), (self.pick(LONG), 0.1), (0, 0.06)):
            if shape and self.chance(share):
                shape[self.random.randrange(len(shape))] = size
        return shape if math.prod(shape) < 70_000 else self.first_shape()

    def buffer(self, type_name, size, span=None):
        seed, rarity, step = self.integer(1000, 99999), None, 1
        if span:
            low, count = span
        elif type_name in FLOATS:
            low, count, step = self.pick([(-4, 9, 1), (-32, 65, 0.125), (1, 31, 0.125),
                                          (-3000, 6001, 0.001)] + [(-4, 9, 1)] * 3 * self.is_large)
            if self.has_specials and self.chance(0.7):
                rarity = self.pick([max(size, 8), 4 * size + 8, 40])
                self.note("NaN and infinities")
        else:
            low, count = (0, 2) if type_name == "bool" else self.pick(
                [(0, 10), (0, 256)] if type_name[0] == "u" else [(-5, 11), (-128, 256)])
        squares = np.arange(1 + seed, size + 1 + seed, dtype="u8") ** 2
        hashes = (squares * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)).astype("i8")
        values = (low + hashes % count) * float(step)
        for i, special in enumerate([np.nan, np.inf, -np.inf] * bool(rarity)):
            values[(hashes >> 8) % rarity == i + 1] = special
        numbers = ", ".join(map(str, [size, seed, low, count, step] + [rarity] * bool(rarity)))
        value = Value(self.name("b"), type_name, B.converted(B.exact(values), type_name),
                      np.arange(size), writable=True)
        self.setup.append(f'local {value.text} = buffer("{type_name}", {numbers})')
        self.buffers.append(value)
        return value

    def passed(self, text):
        """What the function calls something that it is given, alone or in a table, or captures."""
        name, way = self.name("x"), self.pick(["alone"] * 8 + ["in a table", "captured"])
        self.note(way, way != "alone")
        if way == "captured":
            self.setup.append(f"local {name} = {text}")
        else:
            (self.parameters if way == "alone" else self.fields).append((name, text))
        return "t." * (way == "in a table") + name

    def argument(self, shape, type_name=None, span=None):
        """A view of that shape, of a new buffer or now and then of the first."""
        shape, size = tuple(shape), math.prod(shape)
        require(size <= MOST_ELEMENTS)
        form = self.pick(["plain"] * 5 + ["sliced", "permuted"] * 2 + ["broadcast", "reshaped"])
        order = self.random.sample(range(len(shape)), len(shape))
        base, back = shape, lambda x: x
        if not shape:
            base, back = (1,), lambda x: x.view(":slice(0)", x.places[0])
        elif form == "sliced":
            steps = [self.pick([1, -1] + [1, 1, 2, 3, -2] * (size < 70_000)) for _ in shape]
            pads = [self.pick([0, 0, 1, 8] if size < 70_000 else [0, 1]) for _ in shape]
            base = tuple(n * abs(step) + 2 * pad for n, step, pad in zip(shape, steps, pads))
            cuts = [slice(pad, n - pad, step) if step > 0 else
                    slice(n - pad - 1, pad - 1 if pad else -n - 1, step)
                    for n, step, pad in zip(base, steps, pads)]
            back = functools.partial(self.sliced, cuts=cuts)
        elif form == "permuted":
            base = tuple(shape[order.index(mode)] for mode in range(len(shape)))
            back = functools.partial(self.permuted, order=order)
        elif form == "broadcast":
            base = tuple(n if self.chance(0.5) else 1 for n in shape)
            back = functools.partial(self.broadcast, shape=shape)
        elif form == "reshaped":
            base = self.factors(size, 2)
            back = lambda x: self.reshaped(self.permuted(x, [1, 0]), shape)
        count, first = math.prod(base), self.pick([0, 0, 16, 16, 1, 3])
        if not (type_name or span) and self.buffers and self.chance(0.1) \
                and first + count <= self.buffers[0].shape[0]:
            whole = self.buffers[0]
            self.note("shared buffer")
        else:
            type_name = type_name or (self.main_type if self.chance(0.7) else self.pick(TYPES))
            whole = self.buffer(type_name, first + count + self.integer(1, 3), span)
        value = back(self.reshaped(self.sliced(whole, [slice(first, first + count, 1)]), base))
        self.note(form + " argument", form != "plain")
        value.text = self.passed(value.text)
        return value

    def number(self, is_float):
        value = self.pick([0.5, 2.0, -1.25, 0.1, 3.0, 1e-3] if is_float else [1, 2, 3, 5, 7])
        text = self.passed(repr(value)) if self.chance(0.4) else f"({value})" if value < 0 \
            else repr(value)
        return Value(text, None, B.exact([value]), 0, is_float=is_float)

    def partner(self, shape, numbers=0.25, within=False):
        """A number or a value that broadcasts with the shape, or `within` it."""
        if self.chance(numbers):
            return self.number(self.chance(0.6))

        def fits(other):
            pairs = list(zip(shape[::-1], other[::-1]))
            return all(b in (a, 1) or a == 1 and not within for a, b in pairs) \
                and (len(other) <= len(shape) or not within) \
                and math.prod(np.broadcast_shapes(shape, other)) <= MOST_ELEMENTS

        fitting = [value for value in self.pool if fits(value.shape)]
        if fitting and self.chance(0.55):
            return self.pick(fitting)
        if self.chance(0.4):
            shape = [n if self.chance(0.6) else 1 for n in shape][self.integer(0, len(shape)):]
        self.pool.insert(0, self.argument(shape))
        return self.pool[0]

    def factors(self, size, count):
        shape = []
        for _ in range(count - 1):
            shape.append(self.pick([n for n in range(1, 130) if size % n == 0 and (size or n < 4)]))
            size //= shape[-1]
        return tuple(self.random.sample(shape + [size], count))

    def mode(self, x):
        """A mode, and its text."""
        require(x.shape)
        mode = int(np.argmax(x.shape)) if self.is_large and self.chance(0.8) else self.pick(
            [len(x.shape) - 1, self.random.randrange(len(x.shape))])
        return mode, mode - len(x.shape) * self.chance(0.4)

    # ---- Recording ----

    def state(self, line, *operands):
        self.body.append(line)
        self.unused = [value for value in self.unused if value not in operands]

    def define(self, value, *operands):
        text, value.text = value.text, self.name("v")
        self.state(f"local {value.text} = {text}", *operands)
        self.pool.append(value)
        self.unused.append(value)
        return value

    def result(self, text, type_name, x, *operands, is_rounded=False):
        """A narrow value that is not rounded yet is never written to, since that might round it."""
        require(x[0].size <= MOST_ELEMENTS)
        if type_name in NARROW and (not self.eager or self.names in self.eager.stored):
            x = B.hull(x, B.converted(x, type_name)) if self.eager else B.converted(x, type_name)
        return self.define(Value(text, type_name, x.reshape(2, -1).copy(),
                                 np.arange(x[0].size).reshape(x.shape[1:]),
                                 is_rounded or type_name not in NARROW, origin=self.names),
                           *operands)

    # ---- Views ----

    def sliced(self, x, cuts):
        words = ("lt.all" if cut == slice(None) else str(cut) if isinstance(cut, int) else
                 f"lt.span({cut.start}, {cut.stop}{f', {cut.step}' * (cut.step != 1)})"
                 for cut in cuts)
        return x.view(f":slice({', '.join(words)})", x.places[tuple(cuts)])

    def permuted(self, x, order):
        return x.view(":permute" + braces(order), x.places.transpose(order))

    def reshaped(self, x, shape):
        return x.view(":reshape" + braces(shape), x.places.reshape(shape))

    def broadcast(self, x, shape):
        return x.view(":broadcast" + braces(shape), np.broadcast_to(x.places, shape), False)

    def cut(self, size):
        first, stop = sorted(self.integer(0, size) for _ in "ab")
        cuts = [slice(None)] * 4 + [slice(0, size, 2), slice(size - 1, -size - 1, -1)]
        if size > 1:
            cuts += [slice(1, size, 1), slice(0, -1, 1), self.integer(-size, size - 1),
                     slice(first, max(stop, first + self.chance(0.8)), self.pick([1, 1, 3]))]
        return self.pick(cuts)

    def view(self, x):
        kind, rank = self.pick(["slice", "permute", "reshape"] * 2 + ["broadcast"]), len(x.shape)
        if kind == "slice":
            require(rank)
            y = self.sliced(x, [self.cut(size) for size in x.shape[:self.integer(1, rank)]])
        elif kind == "permute":
            require(rank > 1)
            y = self.permuted(x, self.random.sample(range(rank), rank))
        elif kind == "reshape":
            y = self.reshaped(x, self.factors(x.places.size, self.integer(1, 3)))
        else:
            shape = [self.pick(SIZES)] * (rank < 4 and self.chance(0.5)) + [
                self.pick(SIZES) if size == 1 else size for size in x.shape]
            require(math.prod(shape) <= max(70_000, x.places.size))
            y = self.broadcast(x, shape)
        return self.define(y, x)

    # ---- Steps ----

    def unary(self, x, name=None):
        name = name or self.pick([*EXACT, *B.APPROXIMATE, "^"])
        require(x.type != "bool" and (x.type in FLOATS or name not in ("floor", "round")))
        to = x.type if x.type in FLOATS or name in ("-", "abs", "relu", "^") else "f32"
        text = f"-{x.text}" if name == "-" else self.pick([f"lt.{name}({x.text})",
                                                           f"{x.text}:{name}()"])
        if name in B.APPROXIMATE:
            y = B.approximate(name, x.read(to), working(to))
        elif name == "^":
            power = self.pick([2, 3])
            text, y = f"{x.text} ^ {power}", B.elementwise(lambda a: a**power, x.read())
            error = abs(y).max(0) * 2.0 ** (3 - FLOATS[working(to)][0]) if to in FLOATS else 0
            y = B.computed(B.widened(y, error), working(to))
        else:
            y = B.computed(B.elementwise(EXACT[name], x.read(to)), working(to))
        return self.result(text, to, y, x)

    def binary(self, a, b=None, name=None):
        if not b:
            b = self.partner(a.shape)
            a, b = (b, a) if self.chance(0.3) else (a, b)
        name = name or self.pick([*"+-*" * 4, "/", *ARITHMETIC, self.pick([*COMPARISONS])])
        to = promoted(a, b)
        require(to != "bool")
        to = "f32" if name == "/" and to in INTEGERS else to
        x, y = a.read(to), b.read(to)
        z = B.elementwise({**ARITHMETIC, **COMPARISONS}[name], x, y)
        is_loose, by_zero = B.is_loose(x) | B.is_loose(y), (y[0] <= 0) & (y[1] >= 0)
        if name in ("/", "//", "%") and to in FLOATS:  # The sign of a zero is not followed.
            is_wild = ~np.isfinite(x[0]) | ~np.isfinite(y[0]) | (abs(x[0] / y[0]) > 2**22)
            z = B.opened(z, by_zero | (name != "/") & (is_loose | is_wild))
        elif name in ("//", "%"):
            z = np.where(y[0] == 0, 0.0, z)
        elif name in ("equal", "not_equal"):
            z = B.opened(z, is_loose & (x[0] <= y[1]) & (y[0] <= x[1]))
        elif name == "*" and to == "f64":  # It may be fused, which NumPy's product is not.
            is_short = (B.converted(x, "f32") == x)[0] & (B.converted(y, "f32") == y)[0]
            z = B.widened(z, np.where(is_short, 0, abs(z).max(0) * 2.0**-52))
        to = "bool" if name in COMPARISONS else to
        text = f"lt.{name}({a.text}, {b.text})" if name[0].isalpha() else \
            f"{a.text} {name} {b.text}"
        return self.result(text, to, B.computed(z, working(to)), a, b)

    def bitwise(self, a):
        name = self.pick([*BITWISE])
        b = self.number(False) if len(name) == 2 else self.partner(a.shape)
        to = promoted(a, b)
        require(to not in FLOATS)
        z = B.elementwise(lambda x, y: BITWISE[name](x.astype("i8"), y.astype("i8")) if name != "<<"
                          else x * 2**y, a.read(), b.read())
        self.result(f"{a.text} {name} {b.text}", to, B.computed(z, to), a, b)

    def convert(self, x):
        to = self.pick(TYPES)
        require(to != x.type)
        self.result(f'{x.text}:to "{to}"', to, B.converted(x.read(), to), x, is_rounded=True)

    def select(self, a):
        test = self.binary(a, self.partner(a.shape, 0.5), self.pick([*COMPARISONS]))
        a, b = self.random.sample([a, self.partner(test.shape, 0.4, within=True)], 2)
        to, mask = promoted(a, b), test.read()
        chosen = np.stack([np.where(mask[0] > 0, x, y) for x, y in zip(a.read(to), b.read(to))])
        self.result(f"lt.where({test.text}, {a.text}, {b.text})", to,
                    B.opened(chosen, B.is_open(mask)), test, a, b)

    def coordinates(self, x):
        mode, word = self.mode(x)
        self.result(f"{x.text}:coordinates({word})", "i32", B.exact(np.indices(x.shape)[mode]))

    def sum_type(self, x):
        return x.type if x.type in FLOATS else "u64" if x.type[0] == "u" else "i64"

    def reduce(self, x, name=None, modes=None):
        keep = bool(modes) or self.chance(0.4)
        name = name or self.pick(["sum", "sum", "mean", "max", "min", "argmax", "argmin"])
        rank, is_place = len(x.shape), name.startswith("arg")
        modes, word = modes or self.modes(x, is_place)
        keep, count = keep and word != "", math.prod(x.shape[mode] for mode in modes)
        require((count or name in ("sum", "mean")) and not (is_place and x.type == "bool"))
        over = {"axis": modes, "keepdims": True}
        if is_place:
            to, find = "i32", getattr(np, name)
            y = B.place(x.read(), find, modes[0]) if word != "" else \
                B.place(x.read().reshape(2, -1), find, 0)
        elif name in ("max", "min"):
            to, y = x.type, np.stack([getattr(np, name)(side, **over) for side in x.read()])
            y = B.opened(y, B.is_open(x.read()).any(**over))
        else:
            to = "f32" if name == "mean" and x.type not in FLOATS else self.sum_type(x)
            y = B.total(x.read(to), working(to), functools.partial(np.sum, **over))
            if name == "mean":
                error = abs(y / count).max(0) * 2.0 ** (2 - FLOATS[working(to)][0])
                y = B.computed(B.widened(y / count, error), working(to))
        shape = [1 if mode in modes else x.shape[mode] for mode in range(rank)
                 if keep or mode not in modes]
        return self.result(f"{x.text}:{name}({word}{', {keep = true}' * keep})", to,
                           y.reshape(2, *shape), x)

    def modes(self, x, only_one=False, never_all=False):
        rank = len(x.shape)
        if not never_all and (rank == 0 or self.chance(0.12)):
            return tuple(range(rank)), ""
        if rank > 1 and not only_one and self.chance(0.25):
            modes = tuple(self.random.sample(range(rank), self.integer(2, rank)))
            return modes, braces(modes)
        mode, word = self.mode(x)
        return (mode,), word

    def normalise(self, x):
        """A softmax or a layer norm, whose reductions feed one another."""
        require(x.type in FLOATS)
        modes = self.modes(x, never_all=True)
        if self.chance(0.5):
            powers = self.unary(self.binary(x, self.reduce(x, "max", modes), "-"), "exp")
            self.binary(powers, self.reduce(powers, "sum", modes), "/")
        else:
            centred = self.binary(x, self.reduce(x, "mean", modes), "-")
            variance = self.reduce(self.binary(centred, centred, "*"), "mean", modes)
            small = Value("1e-3", None, B.exact([1e-3]), 0, is_float=True)
            self.binary(centred, self.unary(self.binary(variance, small, "+"), "rsqrt"), "*")

    def cumsum(self, x):
        (mode, word), to = self.mode(x), self.sum_type(x)
        y = B.total(x.read(), working(to), functools.partial(np.cumsum, axis=mode))
        self.result(f"{x.text}:cumsum({word})", to, y, x)

    def gather(self, x):
        (mode, word), strays = self.mode(x), 2 * self.chance(0.25)
        size, is_along = x.shape[mode], self.chance(0.4)
        require(size and not (strays and x.type == "bool"))
        shape = [self.pick(SIZES) for _ in range(self.pick([1, 1, 1, 0, 2]))]
        if is_along:
            shape = [*x.shape[:mode], self.pick(SIZES), *x.shape[mode + 1:]]
        require(x.places.size // size * (shape[mode] if is_along else math.prod(shape))
                <= max(70_000, x.places.size) and len(x.shape) < 5)
        indices = self.argument(shape, self.pick(["i32", "i64"]), (-strays, size + 2 * strays))
        at = indices.read()[0].astype("i8")
        at = np.where((at < 0) | (at >= size), size, at)  # The place of the value for outside.
        padding = [(0, int(axis == mode)) for axis in range(len(x.shape))]
        y = np.stack([(np.take_along_axis if is_along else np.take)(
            np.pad(side, padding, constant_values=3), at, mode) for side in x.read()])
        self.result(f"{x.text}:gather{'_along' * is_along}({word}, {indices.text}"
                    f"{', {outside = 3}' * bool(strays)})", x.type, y, x)

    def concat(self, x):
        (mode, word), parts = self.mode(x), [x]
        for _ in range(self.integer(1, 2)):
            shape = (*x.shape[:mode], self.pick(SIZES + [0]), *x.shape[mode + 1:])
            like = [value for value in self.pool if value.shape == x.shape and value.type == x.type]
            parts.insert(self.integer(0, len(parts)),
                         self.pick(like) if self.chance(0.5) else self.argument(shape, x.type))
        self.result(f"lt.concat({braces(part.text for part in parts)}, {word})", x.type,
                    np.concatenate([part.read() for part in parts], mode + 1), *parts)

    def product(self, a):
        require(len(a.shape) in (2, 3) and a.type in ("f32", "f64", "bf16", "f16", "i8"))
        n, rows = self.pick(SIZES + [64, 72, 128]), "lm"[3 - len(a.shape):]
        require(a.places.size * n <= 1_000_000)
        to, is_transposed = "i32" if a.type == "i8" else a.type, self.chance(0.3)
        products = []
        self.stored.add(a.origin)
        for _ in range(self.pick([1, 1, 2])):
            b = self.argument((a.shape[-1], n) if is_transposed else (n, a.shape[-1]), a.type)
            x, w = a.read(), b.read().swapaxes(1, 2) if is_transposed else b.read()
            x = B.hull(x, B.converted(x, to)) if to in NARROW else x
            terms = B.elementwise(np.multiply, x[..., None, :], w)
            if to == "f64":  # NumPy has rounded these, which a fused multiply-add does not.
                is_long = (x[0, ..., None, :] % 2.0**-6 != 0) | (w[0] % 2.0**-6 != 0)
                terms = B.widened(terms, abs(terms).max(0) * is_long * 2.0**-52)
            y = B.total(terms, working(to), functools.partial(np.sum, axis=-1))
            y = B.hull(y, B.converted(y, to)) if to in FLOATS else y  # It may be stored.
            products.append(self.result(
                f'lt.einsum("{rows}k,{"kn" if is_transposed else "nk"}->{rows}n", '
                f"{a.text}, {b.text})", to, y, a))
        self.binary(*products)

    def target(self, x):
        """Something to write to: a value, or a slice of it."""
        x = x if x.writable and self.chance(0.5) else self.pick(self.pool)
        require(x.writable)
        is_whole = not x.shape or self.chance(0.5)
        return x, x if is_whole else self.sliced(x, [self.cut(size) for size in x.shape])

    def write(self, x):
        whole, out = self.target(x)
        way = self.pick(["any"] * 3 + ["update", "overlap"])
        if way == "overlap" and out.shape:  # From itself reversed, or from a function of that.
            source = self.define(self.sliced(out, [slice(out.shape[0] - 1, -out.shape[0] - 1, -1)]))
            source = self.unary(source) if self.chance(0.7) else source
        elif way == "update":
            source = self.binary(out, self.partner(out.shape, within=True))
        else:
            source = self.partner(out.shape, 0.15, within=True)
        require(source.type or out.type in FLOATS or out.type != "bool" and not source.is_float)
        x = B.converted(source.read(), out.type)
        if source.type is None:  # It may pass through f32.
            x = B.hull(x, B.converted(B.converted(source.read(), working(out.type)), out.type))
        for side in (0, 1):
            out.memory[side, out.places] = x[side]
        self.state(f"lt.copy({out.text}, {source.text})", source)
        self.written(whole)

    def scatter(self, x):
        whole, out = self.target(x)
        mode, word = self.mode(out)
        size, adds = out.shape[mode], out.type in ("f32", "f64", "i32") and self.chance(0.5)
        require(size)
        at = (self.random.choices if adds else self.random.sample)(
            range(size), k=self.integer(1, min(size, 6)))
        source = self.argument((*out.shape[:mode], len(at), *out.shape[mode + 1:]), out.type)
        indices = self.passed(f'dev:from_table("i32", {braces(at)})')
        for index in set(at):
            places = np.take(out.places, index, mode)
            terms = [np.take(source.read(), i, mode + 1) for i in range(len(at)) if at[i] == index]
            out.memory[:, places] = terms[0] if not adds else B.total(
                np.stack([out.memory[:, places], *terms], -1), out.type,
                functools.partial(np.sum, axis=-1))
        atomic = ', {atomic = "add"}' * adds
        self.state(f"lt.scatter({out.text}, {word}, {indices}, {source.text}{atomic})")
        self.written(whole)

    def written(self, x):
        """What was written is the likeliest operand of the next step."""
        is_argument = any(x.memory is buffer.memory for buffer in self.buffers)
        self.note("written argument" if is_argument else "written intermediate")
        self.pool.append(x)
        self.unused += [x] * (not is_argument and x not in self.unused)
