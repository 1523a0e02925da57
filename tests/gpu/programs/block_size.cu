// The guilty launch runs as 6 blocks of 64 threads, which is not the shape that it gives.
__block_size__((64, 1, 1), (2, 1, 1)) __global__ void sized(int* data, long long index) {
  if (threadIdx.x == 40) data[index] = 1;
  for (int i = 0; i < 20; ++i) __nanosleep(500000);  // a dump has the shape only while the warp lives
}

int main() {
  int* data = nullptr;
  cudaMalloc(&data, 64);
  sized<<<3, 1>>>(data, 1LL << 36);  // blame
  return cudaDeviceSynchronize() == cudaSuccess;
}
