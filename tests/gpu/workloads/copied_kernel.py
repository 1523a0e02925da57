"""A Triton kernel that Inductor has copied reads a misaligned address.

Under "body" it does so itself, under "helper" in a function that it calls, and under "graph" in a replay. Under "twin" a
copy of this file has filled Inductor's cache, and under "imported" the kernel is another file's. Both write that file
into the folder that a second argument names.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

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


def write_twin(kernel_name):
    twin = Path(sys.argv[2], f"{way}_file.py")
    twin.write_text("\n" + Path(__file__).read_text().replace("gather", kernel_name))
    return twin


kernel = make_kernel()


@torch.compile(dynamic=False, mode="reduce-overhead" if way == "graph" else None)
def run(data, places):
    out = torch.empty(1, dtype=torch.int32, device="cuda")
    kernel[(1,)](out, data, places)
    return out + 1


if __name__ == "__main__":
    if way == "twin":
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{sys.argv[2]}/twin_cache"
        subprocess.run([sys.executable, write_twin("gather"), "sound"], check=True)
    elif way == "imported":
        sys.path.append(sys.argv[2])
        kernel = importlib.import_module(write_twin("collect").stem).kernel
    data = torch.zeros(64, dtype=torch.uint8, device="cuda")
    for places in [[0, 0]] * 4 + [{"sound": [0, 0], "helper": [0, 1]}.get(way, [1, 0])]:
        run(data, torch.tensor(places, device="cuda"))
        torch.cuda.synchronize()
