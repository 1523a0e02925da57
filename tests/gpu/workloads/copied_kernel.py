"""A Triton kernel that Inductor has copied reads a misaligned address.

Under "body" it does so itself, under "helper" in a function that it calls, and under "graph" in a replay.
"""

import sys

import torch
import triton
import triton.language as tl

way = sys.argv[1]


@triton.jit
def word_at(data, at):
    return tl.load((data + at).to(tl.pointer_type(tl.int32)))  # the helper reads


def make_kernel():
    @triton.jit
    def gather(
        out,
        data,
        places,
    ):
        """Reads a word at each of two places."""

        at = tl.load(places)
        first = tl.load((data + at).to(tl.pointer_type(tl.int32)))  # the body reads
        tl.store(out, first + word_at(data, tl.load(places + 1)))

    return gather


kernel = make_kernel()


@torch.compile(dynamic=False, mode="reduce-overhead" if way == "graph" else None)
def run(data, places):
    out = torch.empty(1, dtype=torch.int32, device="cuda")
    kernel[(1,)](out, data, places)
    return out + 1


data = torch.zeros(64, dtype=torch.uint8, device="cuda")
for places in [[0, 0]] * 4 + [[0, 1] if way == "helper" else [1, 0]]:
    run(data, torch.tensor(places, device="cuda"))
    torch.cuda.synchronize()
