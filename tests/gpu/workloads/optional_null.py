"""optional_null.py LIBRARY WAY: the user's kernel has a null argument, beside one of PyTorch's that broadcasts.

Under "first" that argument is to blame. Otherwise it is optional and has done no harm before, in a launch ("again") or
in a replay ("replayed"), and PyTorch's operand has no memory.
"""

import ctypes
import sys

import torch

launch = ctypes.CDLL(sys.argv[1]).launch
launch.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_bool, ctypes.c_int]
way = sys.argv[2]
value = torch.zeros(1, device="cuda")
inputs = torch.ones(32, 256, device="cuda")
row = torch.ones(256, device="cuda")


def shift(bias, has_bias, ms=0):
    launch(torch.cuda.current_stream().cuda_stream, value.data_ptr(), bias, has_bias, ms)


def multiply():
    return inputs * row  # multiplies


def captured(*steps):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for step in steps:
            step()
    return graph


multiply()
shift(None if way == "again" else value.data_ptr(), False)
torch.cuda.synchronize()
if way != "first":
    row.untyped_storage().resize_(0)
if way == "replayed":
    bystander, guilty = captured(lambda: shift(None, False, 300)), captured(multiply)
    bystander.replay()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        bystander.replay()
else:
    guilty = captured(multiply, lambda: shift(None, way == "first"))
guilty.replay()
torch.cuda.synchronize()
