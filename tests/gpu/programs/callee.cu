// With -G or -rdc=true, each of these device functions has code of its own.
__device__ __noinline__ void First(volatile int* cell) { *cell = 1; }

__device__ __noinline__ void Second(volatile int* cell) {
  *cell = 2;  // writes
}

__device__ __noinline__ void Third(volatile int* cell) { *cell = 3; }

__global__ void calls(char* data) {
  First(reinterpret_cast<int*>(data));
  Second(reinterpret_cast<int*>(data + 6));
  Third(reinterpret_cast<int*>(data));
}

int main() {
  char* data = nullptr;
  cudaMalloc(&data, 64);
  calls<<<1, 1>>>(data);  // blame
  return cudaDeviceSynchronize() != cudaErrorMisalignedAddress;
}
