"""pycuda_program.py WAY: a mistake that PyCUDA's users make, or under "clean" its everyday idioms."""

import sys

import numpy
import pycuda.autoinit  # noqa: F401
from pycuda import driver, gpuarray, reduction, tools
from pycuda.compiler import SourceModule

SOURCE = """__global__ void scale(float* out, const float* in, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}
__global__ void shift(int n, float* out, const float* in) {
  if (threadIdx.x < n) out[threadIdx.x] = in[threadIdx.x + 1];
}
__global__ void pause(long long ticks) {
  for (const long long start = clock64(); clock64() - start < ticks;) {}
}"""
COUNT = numpy.int32(1 << 20)
SHAPE = {"grid": (4096, 1), "block": (256, 1, 1)}

module = SourceModule(SOURCE, options=["-lineinfo"])
scale, pause = module.get_function("scale"), module.get_function("pause")
host = numpy.ones(COUNT, numpy.float32)
source, result = gpuarray.to_gpu(host), gpuarray.empty(host.shape, host.dtype)
stream = driver.Stream()


def keep_busy(**more):
    pause(numpy.int64(2e7), block=(1, 1, 1), **more)


def clean():
    scale(driver.Out(host), driver.In(host), COUNT, **SHAPE)
    pinned, pool, done = driver.pagelocked_empty_like(host), tools.DeviceMemoryPool(), driver.Event()
    scale.prepare("PPi")
    for _ in range(50):
        step = gpuarray.to_gpu_async(pinned, pool.allocate, stream)
        scale.prepared_async_call(SHAPE["grid"], SHAPE["block"], stream, result.gpudata, step.gpudata, COUNT)
        result.get_async(stream, pinned)
        done.record(stream).synchronize()
    pause(numpy.int64(2e8), block=(1, 1, 1), time_kernel=True)


def too_long():
    scale(result, COUNT, source, **SHAPE)  # too long


def too_short():
    scale(result, source, COUNT, **SHAPE)
    module.get_function("shift")(COUNT, result, **SHAPE)  # too short


def number():
    scale(result, numpy.int64(COUNT), COUNT, **SHAPE)  # a number


def prepared():
    scale.prepare("PPi")
    scale.prepared_call(SHAPE["grid"], SHAPE["block"], result.gpudata, COUNT, COUNT)  # prepared


def reduced():
    total = reduction.ReductionKernel(numpy.float32, "0", "a + b", "x[i] + bias[0]", "float* x, float* bias")
    total(source, gpuarray.GPUArray(host.shape, host.dtype, gpudata=0))  # reduces


def waits():
    for _ in range(10):
        keep_busy()
        source.get()
        keep_busy()
        scale(driver.Out(host), source, COUNT, **SHAPE)
        keep_busy(stream=stream)
        driver.memcpy_dtoh_async(host, result.gpudata, stream)
        keep_busy()
        driver.from_device_like(result.gpudata, host)


def grows():
    kept, pool = [], tools.DeviceMemoryPool()
    for _ in range(200):
        kept.append(gpuarray.empty(host.shape, host.dtype))  # by itself
        kept.append(gpuarray.empty(host.shape, host.dtype, pool.allocate))  # from a pool
        scale(kept[-1], source, COUNT, **SHAPE)


globals()[sys.argv[1]]()
driver.Context.synchronize()
