// Device code for the tests of the dump reader, which find its lines by the words in brackets.
__device__ __forceinline__ void Put(int* cell, int value) { *cell = value; }  // [put]

__device__ __noinline__ void Far(int* cells) { cells[7] = 3; }  // [far]

__global__ void Store(int* cells) {
  Put(cells + threadIdx.x, 1);
  Far(cells);  // [calls far]
}

__global__ void Add(int* cells, int n) {
  cells[0] = n;
  atomicAdd(cells + n, 2);  // [add]
}

__global__ void Swap(int* cells, int n) {
  cells[1] = n;
  cells[2] = cells[n];
  atomicExch(cells + n, 2);  // [swap]
}
