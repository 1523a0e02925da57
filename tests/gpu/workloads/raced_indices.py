"""A race gives a kernel wrong indices, and it faults in a read. The argument names the race."""

import functools
import sys

import torch
import triton
import triton.language as tl

SIZE = 256
WILD = 1 << 36
CYCLES = 400_000_000

table = torch.ones(SIZE + 1, device="cuda")
batch = torch.arange(SIZE).pin_memory()
main, side = torch.cuda.current_stream(), torch.cuda.Stream()


@triton.jit
def gather(values, indices, out, SIZE: tl.constexpr):
    each = tl.arange(0, SIZE)
    tl.store(out + each, tl.load(values + tl.load(indices + each)))


def late_upload(indices):
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(CYCLES)
        return indices.copy_(batch, non_blocking=True)  # uploads


def upload(stale):
    indices = late_upload(torch.full([SIZE], stale, device="cuda"))
    return table[indices]  # upload faults


def derived(stale):
    indices = late_upload(torch.full([SIZE], stale, device="cuda"))
    shifted = indices + 1  # shifts
    main.wait_stream(side)
    return table[shifted.clamp(min=0)]  # derived faults


def unchecked(stale):
    out = torch.empty(SIZE, device="cuda")
    indices = late_upload(torch.full([SIZE], stale, device="cuda"))
    gather[(1,)](table, indices, out, SIZE)  # unchecked faults
    return out


def reused(stale):
    with torch.cuda.stream(side):
        indices = batch.cuda(non_blocking=True)
    main.wait_stream(side)
    torch.cuda._sleep(CYCLES)
    values = table[indices]  # reused faults
    del indices
    with torch.cuda.stream(side):
        torch.full([SIZE], stale, device="cuda")  # refills
    return values


@functools.cache
def captured():
    given, graph = torch.zeros(SIZE, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
    table[given + 1]
    with torch.cuda.graph(graph):
        values = table[given + 1]
    return given, graph, values


def replayed(stale):
    given, graph, _ = captured()
    given.copy_(late_upload(torch.full([SIZE], stale, device="cuda")))  # hands over
    main.wait_stream(side)
    graph.replay()


def unrelated(stale):
    wrong = torch.full([SIZE], stale, device="cuda")
    indices = late_upload(torch.zeros_like(wrong))
    values = table[indices]  # only races
    return values, table[wrong]  # unrelated faults


for stale in (0, WILD):  # the first round loads the kernels, which would wait
    globals()[sys.argv[1]](stale)
    torch.cuda.synchronize()
