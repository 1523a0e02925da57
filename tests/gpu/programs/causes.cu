// causes WAY: faults of clusters, barriers, bulk copies (sm_90), shared and local arrays, address spaces, surfaces and
// the device's heap. Each runs beside an innocent kernel whose code holds a trap.
#include <cooperative_groups.h>
#include <cuda.h>

#include <map>
#include <string>

#include "barrier.cuh"
#include "require.h"

using cooperative_groups::this_cluster;

__global__ void checked(int ms) {
  if (ms < 0) __trap();
  Pause(ms);
}

// Each of these faults unless `wrong` is zero.
using Kernel = void (*)(int* data, int wrong);

__global__ void __cluster_dims__(2, 1, 1) ended_block(int* data, int wrong) {
  __shared__ int cell;
  this_cluster().sync();
  if (blockIdx.x == 0) {
    Pause(20);
    *data = *this_cluster().map_shared_rank(&cell, 1);
  }
  if (wrong == 0) this_cluster().sync();
}

__global__ void outside_block(int* /*data*/, int wrong) {
  __shared__ int cell;
  this_cluster().sync();
  atomicAdd(this_cluster().map_shared_rank(&cell, 1 - blockIdx.x) + wrong * 30000, 1);
  this_cluster().sync();
}

__global__ void __cluster_dims__(2, 1, 1) no_such_block(int* data, int wrong) {
  __shared__ int cell;
  this_cluster().sync();
  *data = *this_cluster().map_shared_rank(&cell, 1 + wrong);  // no_such_block
  this_cluster().sync();
}

__global__ void bad_arrival(int* /*data*/, int wrong) {
  WithBarrier([&](char*, uint64_t* barrier) { ptx::mbarrier_arrive(barrier, uint32_t(1 + wrong)); });  // bad_arrival
}

// It seems to finish.
__global__ void last_arrival(int* /*data*/, int wrong) {
  __shared__ uint64_t barrier;
  ptx::mbarrier_init(&barrier, 1);
  asm volatile("mbarrier.arrive.shared.b64 _, [%0], %1;" ::"l"(__cvta_generic_to_shared(&barrier)), "r"(1 + wrong));
}

__device__ void FetchTo(int offset, const int* data, uint32_t bytes) {
  Fetch(bytes, [&](char* tile, uint64_t* barrier) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile + offset, data, bytes, barrier);  // fetches
  });
}

__global__ void bulk_misaligned(int* data, int wrong) { FetchTo(4 * wrong, data, 64); }
__global__ void bulk_outside(int* data, int wrong) { FetchTo(0, data, 64 + wrong * 65536); }

__global__ void barrier_outside(int* /*data*/, int wrong) {
  WithBarrier([&](char*, uint64_t* barrier) { ptx::mbarrier_arrive(barrier + wrong * 10000); });  // barrier_outside
}

__global__ void bulk_barrier_outside(int* data, int wrong) {
  Fetch(64, [&](char* tile, uint64_t* barrier) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, data, 64, barrier + wrong * 10000);  // signals
  });
}

__device__ int ReadShared(int index) {
  __shared__ volatile int cells[8];
  return cells[index];  // reads shared
}

__global__ void shared_below_zero(int* data, int wrong) { *data = ReadShared(wrong * -1000); }
__global__ void __cluster_dims__(2, 1, 1) shared_in_cluster(int* data, int wrong) { *data = ReadShared(wrong * 30000); }

// The compiler cannot tell which memory it reads, as under -G.
__device__ int ReadAnywhere(const int* from, int index) {
  asm volatile("" : "+l"(from)::"memory");
  return from[index];  // reads anywhere
}

template <int kIndex>
__global__ void local_by_pointer(int* data, int wrong) {
  const int cells[8] = {wrong};
  *data = ReadAnywhere(cells, wrong * kIndex);
}

__global__ void before_shared(int* data, int wrong) {
  __shared__ int cells[8];
  *data = ReadAnywhere(cells, wrong * -1000);
}

__global__ void empty_map(int* data, int wrong) {
  WithBarrier([&](char* tile, uint64_t* barrier) {
    if (wrong != 0) ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, data, {0}, barrier);
  });
}

__device__ __noinline__ int Load(const int* from) { return __ldg(from); }  // address_space

__global__ void address_space(int* data, int wrong) {
  __shared__ int cell;
  *data = Load(wrong != 0 ? &cell : data);
}

// A buffer's index leads 21 MiB behind a shared variable or 5 MiB before a local one, as a wrong stride often does.
template <bool kToShared, bool kAsGlobal>
__global__ void stray(int* data, int wrong) {
  __shared__ int shared;
  const int local = wrong;
  const int* variable = kToShared ? &shared : &local;
  asm volatile("" : "+l"(variable)::"memory");
  const int index = wrong * (variable - data + (kToShared ? 21 : -5) * (1 << 18));
  *data = kAsGlobal ? Load(data + index) : ReadAnywhere(data, index);
}

__device__ cudaSurfaceObject_t surface;

__global__ void outside_surface(int* data, int wrong) { *data = surf1Dread<int>(surface, wrong * 4096); }  // outside

__global__ void misaligned_in_surface(int* data, int wrong) { *data = surf1Dread<int>(surface, wrong); }  // misaligned

void MakeSurface() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaResourceDesc resource{};
  cudaSurfaceObject_t made = 0;
  OK(cudaMallocArray(&resource.res.array.array, &format, 64, 0, cudaArraySurfaceLoadStore));
  OK(cudaCreateSurfaceObject(&made, &resource));
  OK(cudaMemcpyToSymbol(surface, &made, sizeof made));
}

__global__ void double_free(int* /*data*/, int wrong) {
  void* volatile block = malloc(64);
  for (int i = 0; i <= wrong; ++i) free(block);
}

int main(int argc, char** argv) {
  const std::map<std::string, Kernel> kernels = {{"ended_block", ended_block},
                                                 {"outside_block", outside_block},
                                                 {"outside_block_in_graph", outside_block},
                                                 {"no_such_block", no_such_block},
                                                 {"bad_arrival", bad_arrival},
                                                 {"last_arrival", last_arrival},
                                                 {"bulk_misaligned", bulk_misaligned},
                                                 {"bulk_outside", bulk_outside},
                                                 {"barrier_outside", barrier_outside},
                                                 {"bulk_barrier_outside", bulk_barrier_outside},
                                                 {"shared_below_zero", shared_below_zero},
                                                 {"shared_in_cluster", shared_in_cluster},
                                                 {"before_shared", before_shared},
                                                 {"below_stack", local_by_pointer<-1000>},
                                                 {"behind_stack", local_by_pointer<1000>},
                                                 {"empty_map", empty_map},
                                                 {"address_space", address_space},
                                                 {"stray_to_shared", stray<true, false>},
                                                 {"stray_to_local", stray<false, false>},
                                                 {"stray_as_global", stray<true, true>},
                                                 {"outside_surface", outside_surface},
                                                 {"misaligned_in_surface", misaligned_in_surface},
                                                 {"double_free", double_free}};
  REQUIRE(argc == 2 && kernels.count(argv[1]) == 1);
  const std::string way = argv[1];
  const Kernel kernel = kernels.at(way);
  cudaStream_t busy = nullptr;
  cudaStream_t stream = nullptr;
  int* data = nullptr;
  OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  OK(cudaMalloc(&data, way == "behind_stack" ? size_t{2} << 30 : 1 << 20));  // the stacks lie within that distance
  OK(cudaMemsetAsync(data, 0, 1 << 20, stream));
  MakeSurface();
  cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
  pairs.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{2, 1, 0, stream, &pairs, kernel == outside_block ? 1U : 0U};
  const auto launch = [&](int wrong) { OK(cudaLaunchKernelEx(&config, kernel, data, wrong)); };  // blame

  launch(0);  // loading a kernel waits for the others
  checked<<<1, 1, 0, stream>>>(0);
  OK(cudaDeviceSynchronize());
  if (way == "outside_block_in_graph") {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    checked<<<1, 1, 0, stream>>>(0);
    launch(1);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, stream));
  } else {
    checked<<<1, 1, 0, busy>>>(500);
    launch(1);
  }
  // Beside the innocent kernel the GPU can lose that error altogether, without culprit too.
  for (int tries = 0; kernel == last_arrival && tries < 50; ++tries) {
    cudaStreamSynchronize(stream);
    last_arrival<<<1, 1, 0, stream>>>(data, 0);
    if (cudaStreamSynchronize(stream) != cudaSuccess) break;
    cudaDeviceSynchronize();
    launch(1);
  }
  REQUIRE(cudaDeviceSynchronize() != cudaSuccess);
}
