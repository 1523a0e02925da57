"""Benchmarks, profilers, autotuners, graph captures and the like, which all have to wait. The argument names one."""

import sys

import torch
import torch.distributed as dist
import triton
import triton.language as tl
from torch.utils.benchmark import Timer


@triton.autotune([triton.Config({"block": block}) for block in (256, 4096)], key=["count"])
@triton.jit
def double(values, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(values + at, 2 * tl.load(values + at, mask=at < count), mask=at < count)


def keep_busy():
    for _ in range(30):
        matrix @ matrix


def autotune():
    double[lambda meta: (triton.cdiv(matrix.numel(), meta["block"]),)](matrix, matrix.numel())  # waits


def do_bench():
    triton.testing.do_bench(lambda: matrix @ matrix, rep=400)  # waits


def cudnn():
    torch.backends.cudnn.benchmark = True
    convolution = torch.nn.Conv2d(64, 64, 15).cuda()
    convolution(matrix.view(64, 64, 64, 64).cuda())  # waits


def timer():
    Timer("matrix @ matrix", globals={"matrix": matrix}).blocked_autorange()  # waits


def cupy_benchmark():
    import cupy
    from cupyx.profiler import benchmark

    array = cupy.asarray(matrix)
    benchmark(lambda: array @ array, n_repeat=100)  # waits


def capture():
    graph, _ = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # the first stream takes long to make
    keep_busy()
    with torch.cuda.graph(graph):  # waits
        matrix.zero_()


def compiled_graphs():
    step = torch.compile(lambda x: x @ x @ x @ x @ x, mode="reduce-overhead")  # waits
    for _ in range(4):
        step(torch.zeros(8192, 8192, device="cuda"))


def profiler():
    with torch.profiler.profile():  # waits
        keep_busy()


def distributed():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=matrix.device)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4096, 4096).cuda())
    for _ in range(12):
        model(matrix).sum().backward()  # waits
    keep_busy()
    dist.barrier()
    dist.destroy_process_group()


def pinned_ahead():
    for _ in range(150):
        torch.zeros(8, pin_memory=True).cuda(non_blocking=True)
        matrix @ matrix


def cupy_ahead():
    import cupy
    import numpy

    for _ in range(150):
        cupy.asarray(numpy.zeros(1 << 15))
        matrix @ matrix


def cupy_keeps():
    import cupy
    import cupyx

    array, kept = cupy.zeros(8), []
    for _ in range(150):
        kept.append(cupyx.empty_pinned(1 << 15))
        array += 1


def saves():
    keep_busy()
    torch.save(matrix, "/dev/null")


def work_waits():
    Timer("torch.linalg.inv(matrix)", globals={"matrix": torch.eye(4096, device="cuda")}).timeit(20)


matrix = torch.zeros(4096, 4096, device="cuda")
torch.cuda.synchronize()
globals()[sys.argv[1]]()
torch.cuda.synchronize()
