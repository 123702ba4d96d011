"""Exchanges tensors with PyTorch through DLPack. Usage: pytorch.py LIBLUA MODULE DEVICE [nccl]"""
import ctypes
import gc
import os
import sys
from ctypes import byref, c_char, c_char_p, c_int, c_int64, c_void_p, py_object, pythonapi

import torch

ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)  # The module links no Lua of its own.
lib, name = ctypes.CDLL(sys.argv[2]), sys.argv[3]
on_gpu = name == "cuda"
pythonapi.PyCapsule_GetPointer.restype = lib.lnt_tensor_pointer.restype = c_void_p
pythonapi.PyCapsule_New.restype = py_object
FRESH, USED = b"dltensor", b"used_dltensor"  # A capsule keeps only a pointer to its name.
TENSOR = 7  # LNT_VALUE_TENSOR


class Error(ctypes.Structure):
    _fields_ = [("status", c_int), ("message", c_char * 1020)]


class Value(ctypes.Structure):
    _fields_ = [("kind", c_int), ("tensor", c_void_p), ("rest", c_int64)]


def call(function, *arguments):
    error = Error()
    if function(*arguments, byref(error)):
        raise RuntimeError(error.message.decode())


def make(function, *arguments):
    result = c_void_p()
    call(function, byref(result), *arguments)
    return result


def from_torch(tensor):
    capsule = py_object(torch.utils.dlpack.to_dlpack(tensor))
    managed = c_void_p(pythonapi.PyCapsule_GetPointer(capsule, FRESH))
    result = make(lib.lnt_tensor_from_dlpack, device, managed)
    pythonapi.PyCapsule_SetName(capsule, USED)
    assert lib.lnt_tensor_pointer(result) == tensor.data_ptr()
    return result


def to_torch(tensor):
    """Takes the caller's reference, so that only PyTorch keeps the memory."""
    managed = make(lib.lnt_tensor_to_dlpack, tensor)
    result = torch.utils.dlpack.from_dlpack(pythonapi.PyCapsule_New(managed, FRESH, None))
    assert result.data_ptr() == lib.lnt_tensor_pointer(tensor)
    lib.lnt_tensor_release(tensor)
    return result


def script(function, *tensors):
    """Calls one of the script's functions on PyTorch's tensors, and gives its result, if any."""
    arguments = (Value * len(tensors))(*(Value(TENSOR, from_torch(t)) for t in tensors))
    result = Value()
    call(lib.lnt_context_call, byref(result), 1, context, function, arguments, len(tensors))
    for argument in arguments:
        lib.lnt_value_release(byref(argument))
    return to_torch(c_void_p(result.tensor)) if result.kind == TENSOR else None


def settle():
    """Gives the bytes that Lunatile still holds once all garbage is gone."""
    gc.collect()
    call(lib.lnt_context_run, context, b"collectgarbage()", None)
    call(lib.lnt_device_synchronize, device)
    usage = (c_int64 * 2)()
    call(lib.lnt_device_memory, usage, device)
    return usage[0]


device = make(lib.lnt_device_open, name.encode(), 0)
if on_gpu:
    torch.cuda.set_stream(torch.cuda.Stream())
    handle = c_void_p(torch.cuda.current_stream().cuda_stream)
    call(lib.lnt_device_use, device, make(lib.lnt_stream_borrow, device, handle))
context = make(lib.lnt_context_create, None)
call(lib.lnt_context_run, context, b"""
local lt = require "lunatile"
function product(a, b) return lt.einsum("mk,nk->mn", a, b) end
function product_into(a, b, out) lt.einsum("mk,nk->mn", a, b, {out = out}) end
function same(t) return t end
function keep(t) kept = t end
""", b"pytorch")


def integers(*shape, dtype=torch.bfloat16):
    """Small enough that every product here is exact."""
    return torch.randint(-1, 2, shape).to(dtype).to(name)


def expected(a, b):
    return (a.cpu().double() @ b.cpu().double().T).to(a.dtype)


for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.complex64,
              torch.complex128, torch.int8, torch.uint8, torch.int32, torch.int64):
    view = torch.empty(6, 10, dtype=dtype, device=name)[1:, ::3].T
    back = script(b"same", view)
    assert (back.dtype, back.device, back.shape, back.stride(), back.data_ptr()) == (
        view.dtype, view.device, view.shape, view.stride(), view.data_ptr()), dtype

# PyTorch keeps a result of Lunatile's alive, and frees it.
a, b = integers(96, 128)[8:72], integers(128, 48).T
result = script(b"product", a, b)
held = settle()
assert torch.equal(result.cpu(), expected(a, b))
del result
assert held - settle() == 64 * 48 * 2

if on_gpu:
    # Lunatile keeps a tensor of PyTorch's alive, and frees it.
    before = torch.cuda.memory_allocated()
    script(b"keep", torch.empty(1 << 20, dtype=torch.uint8, device=name))
    settle()
    assert torch.cuda.memory_allocated() == before + (1 << 20)
    script(b"keep")
    settle()
    assert torch.cuda.memory_allocated() == before

    # A launch is captured between PyTorch's own.
    out, graph = integers(64, 48), torch.cuda.CUDAGraph()
    script(b"product_into", a, b, out)
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        a.neg_()
        script(b"product_into", a, b, out)
        out.add_(1)
    for _ in range(2):
        graph.replay()
        assert torch.equal(out.cpu(), expected(a, b) + 1)

# NCCL reads a result of Lunatile's, and Lunatile reads what NCCL wrote. One rank is enough.
if sys.argv[4:] == ["nccl"]:
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0,
                                         world_size=1)
    gathered = integers(64, 48)
    torch.distributed.all_gather_into_tensor(gathered, script(b"product", a, b))
    c = integers(32, 48)
    assert torch.equal(script(b"product", gathered, c).cpu(), expected(expected(a, b), c))
    torch.distributed.destroy_process_group()

lib.lnt_context_destroy(context)
call(lib.lnt_device_synchronize, device)
print("0 checks failed")
