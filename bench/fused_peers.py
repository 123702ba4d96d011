"""Times the functions of bench/fused.tsv in PyTorch, eagerly and under torch.compile.

Usage: fused_peers.py LINE...

Each LINE is a line of that table. Prints "NAME eager", "NAME compiled" and "NAME first_call", each
with its seconds. A case that fails is reported on standard error, and the others still run.

Several processes first compile the functions into an empty cache, which gives the first calls'
times. This one then loads them, and lets Inductor choose among its kernels on a quiet GPU.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import traceback

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Else each process would start a pool.

import torch
from torch.nn import functional as F

import peers

DEVICE = "cuda"
MOST_SETS = 64
TOLERANCE = 5e-2  # Eager PyTorch rounds each step to bf16.
TYPES = {"bf16": torch.bfloat16, "f32": torch.float32, "i32": torch.int32, "i64": torch.int64}


def adamw(p, g, m, v, rate=1e-3, step=10):
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    update = m / (1 - 0.9**step) / ((v / (1 - 0.999**step)).sqrt() + 1e-8)
    return p - rate * (update + 0.01 * p), m, v


def rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def add_rmsnorm(x, r, w):
    total = x + r
    return F.rms_norm(total, w.shape, w, 1e-6), total


def groupnorm_silu(x):
    wide = x.float()
    variance, mean = torch.var_mean(wide, (1, 3), correction=0, keepdim=True)
    return F.silu((wide - mean) * torch.rsqrt(variance + 1e-5)).to(x.dtype)


def quantise_fp8(x):
    scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-4) / 448
    return (x / scale).to(torch.float8_e4m3fn), scale


def stencil_7(u):
    return (u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
            + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * u[1:-1, 1:-1, 1:-1])


FUNCTIONS = {
    "swiglu": lambda g, u: F.silu(g) * u,
    "add_transposed": lambda a, b: a + b.T,
    "adamw": adamw,
    "rope": rope,
    "rmsnorm": lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
    "add_rmsnorm": add_rmsnorm,
    "layernorm": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    "softmax": lambda x: x.softmax(-1),
    "softmax_columns": lambda x: x.softmax(0),
    "cross_entropy": lambda x, labels: F.cross_entropy(x.float(), labels, reduction="none"),
    "groupnorm_silu": groupnorm_silu,
    "channel_moments": lambda x: torch.var_mean(x, (0, 2, 3), correction=0)[::-1],
    "quantise_fp8": quantise_fp8,
    "argmax": lambda x: x.argmax(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "embed": lambda rows, indices: F.embedding(indices, rows),
    "stencil_7": stencil_7,
    "gemm_swiglu": lambda x, g, u: F.silu(F.linear(x, g)) * F.linear(x, u),
    "gemm_gelu_residual": lambda x, w, b, r: F.gelu(F.linear(x, w, b)) + r,
    "nearest_centroid": lambda x, c, norms: (norms - 2 * F.linear(x, c)).argmin(-1),
}
INDEXED = {"cross_entropy": 1, "embed": 0}  # The axis of the first operand that indices pick from.


def arguments_of(definition, operands):
    tensors = []
    for type_name, sizes, *data in map(str.split, operands.split(",")):
        shape, where = [int(size) for size in sizes.split("x")], {"dtype": TYPES[type_name],
                                                                  "device": DEVICE}
        if data == ["indices"]:
            tensors.append(torch.randint(tensors[0].shape[INDEXED[definition]], shape, **where))
        else:
            tensor = torch.randn(shape, **where)
            tensors.append(tensor.abs_() if data == ["positive"] else tensor)
    return tensors


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def compiled(function):
    return torch.compile(function, dynamic=False, fullgraph=True)


def warm_up():
    """Loads the compiler, which is no part of a first call."""
    compiled(lambda x: x.cos() - x.sum())(torch.ones(64, device=DEVICE))


def first_call(name, _group, definition, operands):
    arguments = arguments_of(definition, operands)
    torch.cuda.synchronize()
    start = time.monotonic()
    compiled(FUNCTIONS[definition])(*arguments)
    torch.cuda.synchronize()
    seconds = time.monotonic() - start
    print(f"{name}: torch.compile's first call: {seconds:.2f} s", file=sys.stderr)
    print(f"{name} first_call\t{seconds:.9e}", flush=True)


def check(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        if ours.is_floating_point():
            ours, theirs = ours.float(), theirs.float()
            error = ((ours - theirs).norm() / theirs.norm()).item()
        else:
            error = (ours != theirs).float().mean().item()
        if not error <= TOLERANCE:
            raise ArithmeticError(f"the compiled and eager results differ by {error:.1e}")


def measure(name, group, definition, operands):
    calls = {"eager": FUNCTIONS[definition], "compiled": compiled(FUNCTIONS[definition])}
    sets = [arguments_of(definition, operands)]
    results = listed(calls["eager"](*sets[0]))
    check(listed(calls["compiled"](*sets[0])), results)
    count = math.ceil(peers.ROTATED_BYTES / sum(tensor.nbytes for tensor in sets[0] + results))
    sets += [arguments_of(definition, operands) for _ in range(min(count, MOST_SETS) - 1)]

    seconds = {kind: peers.briefly(peers.graphs_of(call, sets), len(sets))
               for kind, call in calls.items()}
    if group == "product":  # They run at the power limit, so any that may win is timed at length.
        best = min(seconds.values())
        seconds = {kind: peers.sustained_in_torch(calls[kind], sets)[0] if brief < 1.3 * best
                   else brief for kind, brief in seconds.items()}
    print(f"{name}: PyTorch {seconds['eager'] * 1e6:.2f} us, "
          f"torch.compile {seconds['compiled'] * 1e6:.2f} us", file=sys.stderr)
    for kind, value in seconds.items():
        print(f"{name} {kind}\t{value:.9e}", flush=True)


def for_each(action, lines):
    for line in lines:
        try:
            action(*line.split("\t")[:4])
        except Exception:
            print(f"{line.split()[0]}: {traceback.format_exc(limit=-3)}", file=sys.stderr)
        torch.cuda.empty_cache()


def main(lines):
    from torch._inductor import config

    config.autotune_local_cache = False  # Choices that were made on a busy GPU are not kept.
    if lines[0] == "--compile":
        warm_up()
        for_each(first_call, lines[1:])
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        count = min(len(lines), max(len(os.sched_getaffinity(0)) * 3 // 4, 1), 12)
        workers = [subprocess.Popen([sys.executable, "-B", sys.argv[0], "--compile",
                                     *lines[i::count]]) for i in range(count)]
        warm_up()
        for worker in workers:
            worker.wait()
        print(f"PyTorch {torch.__version__}, compiled in {count} processes", file=sys.stderr)
        for_each(measure, lines)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
