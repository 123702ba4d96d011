"""Times the peers that live in Python, by the method of bench/timing.lua.

Usage: peers.py xla|cudnn|cudnn_attention [--brief] LINE...

Each LINE is a line of contract.tsv (xla), conv.tsv (cudnn) or language.tsv (cudnn_attention).
Prints a line for each: its name and the seconds one call takes. Details go to standard error.
With --brief, each warm-up and run is a quarter as long.
"""

import collections
import functools
import math
import sys
import time

import numpy as np

ROTATED_BYTES = 256 << 20
BATCH_SECONDS = 4e-3
WARM_UP_SECONDS, ALONE_SECONDS, JUDGED_SECONDS = 1.5, 1.5, 0.8
LENGTH = 0.25 if "--brief" in sys.argv else 1
RANDOM_VALUES = 1_000_003  # A prime, so that no two rows of an operand repeat them alike.
SAMPLES = 64
TOLERANCE = 1e-2  # Rounding to bf16 alone gives up to 4e-3.
TYPES = {"bf16": "bfloat16", "f16": "float16"}


def set_count(*shapes):
    """How many sets of 16-bit operands it takes to keep each out of the L2 cache."""
    return math.ceil(ROTATED_BYTES / sum(2 * math.prod(shape) for shape in shapes))


def run_for(seconds, enqueue):
    """Runs batches back to back, two ahead of the GPU, and returns the time at which each ended.

    enqueue() starts a batch and returns a function that waits for it.
    """
    waits, ends = collections.deque(), []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or len(ends) < 2:
        waits.append(enqueue())
        if len(waits) > 2:
            waits.popleft()()
            ends.append(time.monotonic())
    waits[-1]()
    return np.array(ends)


def laps_in_batch(batch_of, seconds):
    return math.ceil(BATCH_SECONDS / np.median(np.diff(run_for(seconds, batch_of(1)))))


def briefly(batch_of, sets):
    """The median seconds for one call of work that memory bounds, over a tenth of a second."""
    laps = laps_in_batch(batch_of, 0.02)
    return np.median(np.diff(run_for(0.1, batch_of(laps)))) / (laps * sets)


def sustained(batch_of, sets):
    """The seconds for one call, and their spread. batch_of(laps) makes an `enqueue` for run_for."""
    laps = laps_in_batch(batch_of, 0.1 * LENGTH)
    ends = run_for((WARM_UP_SECONDS + ALONE_SECONDS) * LENGTH, batch_of(laps))
    judged = np.diff(ends)[ends[1:] > ends[-1] - JUDGED_SECONDS * LENGTH] / (laps * sets)
    low, median, high = np.quantile(judged, [0.25, 0.5, 0.75])
    return judged.mean(), (high - low) / median


def checked_error(got, expected):
    error = np.linalg.norm(np.subtract(got, expected)) / np.linalg.norm(expected)
    if not error <= TOLERANCE:
        raise ArithmeticError(f"the peer's result is wrong: its relative error is {error:.1e}")
    return error


def xla(type_name, einsum, extents_text):
    import jax
    import jax.numpy as jnp

    extents = {item[0]: int(item[2:]) for item in extents_text.replace(" ", "").split(",")}
    *inputs, output = einsum.replace("->", ",").split(",")
    shapes = [[extents[index] for index in indices] for indices in (*inputs, output)]

    # jax.random would compile a generator for each shape, which takes longer than the timing.
    values = np.random.default_rng(0).standard_normal((2, RANDOM_VALUES), np.float32)
    values = values.astype(getattr(jnp, TYPES[type_name]))
    operands = [np.resize(values[j], shapes[j]) for j in range(2)]
    sets = [[jax.device_put(operand, jax.devices("gpu")[0]) for operand in operands]
            for _ in range(set_count(*shapes))]
    contract = jax.jit(lambda a, b: jnp.einsum(einsum, a, b)).lower(*sets[0]).compile()

    # Fixing the output's indices leaves a sum over the others.
    out = np.asarray(contract(*sets[0]))
    summed = ",".join("".join(i for i in indices if i not in output) for indices in inputs) + "->"
    got, expected = [], []
    for coordinate in np.random.default_rng(0).integers(shapes[2], size=(SAMPLES, len(output))):
        fixed = dict(zip(output, coordinate))
        slices = [operand[tuple(fixed.get(index, slice(None)) for index in indices)]
                  for operand, indices in zip(operands, inputs)]
        got.append(float(out[tuple(coordinate)]))
        expected.append(np.einsum(summed, *(np.asarray(part, np.float64) for part in slices)))
    error = checked_error(got, expected)

    # JAX offers no graph capture. Its calls return at once, so the GPU still never waits.
    def batch_of(laps):
        def enqueue():
            for a, b in sets * laps:
                result = contract(a, b)
            return result.block_until_ready

        return enqueue

    return f"XLA of JAX {jax.__version__}", error, *sustained(batch_of, len(sets))


def graphs_of(call, sets):
    """A `batch_of` that runs call(*operands) over the sets of operands, as a CUDA graph."""
    import torch

    def batch_of(laps):
        graph = torch.cuda.CUDAGraph()
        outputs = collections.deque(maxlen=len(sets))  # Held, so that outputs rotate too.
        with torch.cuda.graph(graph):
            for operands in sets * laps:
                outputs.append(call(*operands))

        def enqueue():
            graph.replay()
            event = torch.cuda.Event()
            event.record()
            return event.synchronize

        return enqueue

    return batch_of


def sustained_in_torch(call, sets):
    return sustained(graphs_of(call, sets), len(sets))


def cudnn(type_name, *numbers):
    import torch
    from torch.nn.functional import conv2d

    n, h, w, c, k, r, s, stride, pad = map(int, numbers)
    p, q = (h + 2 * pad - r) // stride + 1, (w + 2 * pad - s) // stride + 1
    torch.backends.cudnn.benchmark = True  # Time cuDNN's algorithms and keep the fastest.

    def channels_last(*shape):
        dtype = getattr(torch, TYPES[type_name])
        return torch.randn(shape, dtype=dtype, device="cuda").permute(0, 3, 1, 2)

    def convolve(images, filters):
        return conv2d(images, filters, stride=stride, padding=pad)

    shapes = (n, h, w, c), (k, r, s, c), (n, p, q, k)
    sets = [(channels_last(*shapes[0]), channels_last(*shapes[1]))
            for _ in range(set_count(*shapes))]
    images, filters = sets[0]
    error = checked_error(convolve(images, filters)[-1:].cpu().double().numpy(),
                          convolve(images[-1:].cpu().double(), filters.cpu().double()).numpy())

    return f"cuDNN {torch.backends.cudnn.version()}", error, *sustained_in_torch(convolve, sets)


def cudnn_attention(_group, _example, type_name, sizes, variant):
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    attend = functools.partial(scaled_dot_product_attention, is_causal=variant == "causal")
    shape, dtype = tuple(map(int, sizes.split(","))), getattr(torch, TYPES[type_name])
    sets = [[torch.randn(shape, dtype=dtype, device="cuda") for _ in "qkv"]
            for _ in range(set_count(*[shape] * 4))]
    expected = attend(*(operand[-1:, -1:].cpu().double() for operand in sets[0])).numpy()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):  # PyTorch raises rather than use another.
        error = checked_error(attend(*sets[0])[-1:, -1:].cpu().double().numpy(), expected)
        name = f"cuDNN {torch.backends.cudnn.version()} through PyTorch {torch.__version__}"
        return name, error, *sustained_in_torch(attend, sets)


def main():
    peers = {"xla": xla, "cudnn": cudnn, "cudnn_attention": cudnn_attention}
    if len(sys.argv) < 2 or sys.argv[1] not in peers:
        sys.exit(__doc__)
    for line in (word for word in sys.argv[2:] if word != "--brief"):
        name, *fields = line.split("\t")
        peer, error, seconds, spread = peers[sys.argv[1]](*fields)
        print(f"{name}: {peer}: {seconds * 1e6:.2f} us, alone, spread {spread:.1%}, "
              f"error {error:.1e}", file=sys.stderr)
        print(f"{name}\t{seconds:.9e}", flush=True)


if __name__ == "__main__":
    main()
