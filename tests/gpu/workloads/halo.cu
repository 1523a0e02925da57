// halo WAY: ranks that hand device memory to a CUDA-aware MPI. Under "leak" each loses a buffer of the driver's.
#include <cuda.h>
#include <mpi.h>

#include <string>

__global__ void Relax(float* out, const float* in) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] / 2 + 1;
}

int main(int count, char** words) {
  constexpr int kCells = 1 << 20;
  cudaSetDevice(0);
  MPI_Init(&count, &words);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  float* cells = nullptr;
  cudaMalloc(&cells, kCells * sizeof(float));
  cudaMemset(cells, 0, kCells * sizeof(float));
  CUdeviceptr edge = 0;
  cuMemAlloc(&edge, kCells * sizeof(float));  // lost
  for (int step = 0; step < 5; ++step) {
    auto* sent = reinterpret_cast<float*>(edge);
    Relax<<<kCells / 256, 256>>>(sent, cells);
    cudaDeviceSynchronize();
    MPI_Sendrecv(sent, kCells, MPI_FLOAT, (rank + 1) % ranks, 0, cells, kCells, MPI_FLOAT, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, cells, 2, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (std::string(words[1]) != "leak") cuMemFree(edge);
  cudaFree(cells);
  MPI_Finalize();
}
