"""Everyday mistakes in Python, whose cause PyTorch's or CuPy's own error does not give. The argument names one."""

import sys

import torch


def capture_checks():
    torch.distributions.Normal(ones, ones)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.distributions.Normal(ones, ones)  # blame


def capture_prints():
    str(ones)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        print(ones)  # blame


def capture_cold():
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        ones @ ones  # blame


def pins_twice():
    host = torch.zeros(1 << 20)
    for _ in range(2):
        torch.cuda.cudart().cudaHostRegister(host.data_ptr(), host.nbytes, 0)  # blame
    torch.empty(1 << 24, device="cuda")  # innocent


def broadcasts():
    column = torch.ones(1 << 20, 1, device="cuda")
    column - column.T  # blame


def times_early():
    import cupy

    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    torch.cuda._sleep(1 << 30)
    end.record()
    cupy.cuda.get_elapsed_time(start, end)  # blame


def prefetches_early():
    from transformers.cache_utils import DynamicLayer

    layer, side = DynamicLayer(), torch.cuda.Stream()
    layer.update(ones[None, None], ones[None, None])
    layer.offload()
    with side:
        layer.prefetch()  # blame
    torch.cuda.synchronize()


def prefetches_in_one_line():
    from transformers.cache_utils import DynamicCache

    cache = DynamicCache(offloading=True)
    for layer in (0, 1):
        cache.update(ones[None, None], ones[None, None], layer)  # blame
    torch.cuda.synchronize()


def cupy_races():
    import cupy

    first, second = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    array, copy = cupy.empty(256), cupy.empty(256)
    array.data.memset_async(0, array.nbytes, first)
    copy.data.copy_from_device_async(array.data, array.nbytes, second)  # blame
    torch.cuda.synchronize()


def cupy_refills():
    import cupy
    import cupyx

    staging, array = cupyx.zeros_pinned(256), cupy.empty(256)
    torch.cuda._sleep(1 << 29)
    array.set(staging, cupy.cuda.Stream.null)  # blame
    staging[:] = 1
    torch.cuda.synchronize()


def cupy_downloads():
    import cupy

    array = cupy.zeros(1 << 22)
    for _ in range(40):
        array += 1
        torch.cuda.synchronize()
        array.get()  # blame


ones = torch.ones(64, 64, device="cuda")
globals()[sys.argv[1]]()
