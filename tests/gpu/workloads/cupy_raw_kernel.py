"""A kernel that CuPy compiles from a string makes a misaligned read."""

import cupy

SOURCE = """extern "C" __global__ void gather(const char* from, long long at, float* to) {
  const float value = *(const float*)(from + at);
  *to = value + 1;
}"""

gather = cupy.RawKernel(SOURCE, "gather", options=("-lineinfo",))
data, result = cupy.zeros(1024, cupy.uint8), cupy.zeros(1, cupy.float32)
gather((1,), (1,), (data, cupy.int64(0), result))
gather((1,), (1,), (data, cupy.int64(2), result))  # blame
cupy.cuda.Device().synchronize()
