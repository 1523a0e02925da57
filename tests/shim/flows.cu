// Kernels that follow a pointer kept in memory, and their near misses. The names say which.
#include <cuda.h>
#include <cuda_pipeline.h>

#include <cassert>
#include <cstdio>
#include <cuda/ptx>

struct Rows {
  float** rows;
  int count;
};

struct Pair {
  float* from;
  float* to;
};

struct Batch {
  float* cells[16];
};

struct Node {
  Node* next;
  float value;
};

__device__ float* global_cells;
__device__ float global_array[256];
__constant__ float* constant_cells;
__constant__ float* constant_table[4];
__constant__ long long constant_offsets[4];

#define I (blockIdx.x * blockDim.x + threadIdx.x)

__device__ __noinline__ float CellOf(const float* cells) { return cells[I]; }

__device__ __noinline__ float* RowOf(float** table) { return table[blockIdx.y]; }

__device__ __noinline__ float* NextRowOf(float** table) { return RowOf(table + 1) + 1; }

__device__ __noinline__ float* OwnCell(float* cells) { return cells + I; }

__device__ __noinline__ float CellOf(const Batch& batch) { return batch.cells[blockIdx.y][I]; }

#if __CUDA_ARCH__ >= 900
namespace ptx = cuda::ptx;

__shared__ alignas(128) int tile[64];
__shared__ uint64_t arrived;
__constant__ CUtensorMap constant_map;

__device__ void Fetch(const int* cells) {
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, cells, sizeof tile, &arrived);
}

__device__ void Fetch(const CUtensorMap* map) {
  ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, map, {0}, &arrived);
}
#endif

extern "C" {

__global__ void follows_table(float** table, float* out) { out[I] = table[blockIdx.y][I]; }

__global__ void follows_to_write(float** table) { table[blockIdx.y][I] = 1; }

__global__ void follows_to_add(float** table) { atomicAdd(table[blockIdx.y] + I, 1); }

__global__ void follows_to_count(int** table, int* out) { out[I] = atomicAdd(table[blockIdx.y], 1); }

__global__ void follows_to_swap(int** table) { atomicCAS(table[blockIdx.y], 0, 1); }

__global__ void follows_to_copy(float4** table, float4* out) {
  __shared__ float4 cells[32];
  __pipeline_memcpy_async(cells + threadIdx.x, table[blockIdx.y] + I, sizeof(float4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[I] = cells[31 - threadIdx.x];
}

__global__ void follows_member(Rows rows, float* out) { out[I] = rows.rows[blockIdx.y][I]; }

__global__ void follows_struct(const Pair* pair) { pair->to[I] = pair->from[I]; }

__global__ void follows_integers(const long long* table, long long stride, float* out) {
  out[I] = reinterpret_cast<const float*>(table[blockIdx.y])[I * stride];
}

__global__ void follows_link(const Node* node, float* out) { out[I] = node[I].next->value; }

__global__ void follows_either(float** table, float* cells, int batched, float* out) {
  out[I] = (batched != 0 ? table[blockIdx.y] : cells)[I];
}

__global__ void follows_bytes(char** table, char* out) { out[I] = table[blockIdx.y][I]; }

__global__ void follows_greater(float** table, float* out) {
  const float *left = table[I], *right = table[I + 1];
  out[I] = *(left > right ? left : right);
}

__global__ void follows_chosen_constant(int which, float* out) {
  const float *left = constant_table[0], *right = constant_table[1];
  out[I] = (which > 0 ? left : right)[blockIdx.x];
}

__global__ void follows_shared(float** table, float* out) {
  __shared__ float* rows[32];
  rows[threadIdx.x] = table[threadIdx.x];
  __syncthreads();
  out[I] = *rows[31 - threadIdx.x];
}

__global__ void follows_shuffled(long long* table, float* out) {
  out[I] = reinterpret_cast<float*>(__shfl_sync(~0U, table[threadIdx.x], 0))[I];
}

__global__ void follows_in_callee(float** table, float* out) { out[I] = CellOf(table[blockIdx.y]); }

__global__ void follows_global(float* out) { out[I] = global_cells[I]; }

__global__ void follows_constant(float* out) { out[I] = constant_cells[I]; }

__global__ void follows_constant_once(float* out) { *out = *constant_cells; }

__global__ void follows_constant_table(float* out) { out[I] = constant_table[blockIdx.y][I]; }

__global__ void follows_texture(cudaTextureObject_t texture, float* out) { out[I] = tex1Dfetch<float>(texture, I); }

__global__ void follows_surface(cudaSurfaceObject_t surface) { surf2Dwrite(1.0F, surface, 4 * I, 0); }

__global__ void follows_list(const Node* node, int steps, float* out) {
#pragma unroll 1
  for (; steps > 0; --steps, node = node->next) out[steps] = node->value;
}

__global__ void follows_stack(const Node* root, float* out) {
  const Node* pending[32] = {root};
  for (int count = 1; count > 0;) {
    const Node* const node = pending[--count];
    if (node[0].next != nullptr) pending[count++] = node[0].next;
    if (node[1].next != nullptr) pending[count++] = node[1].next;
    out[count] = node->value;
  }
}

__global__ void follows_result(float** table, float* out) { out[I] = RowOf(table)[I]; }

__global__ void follows_result_of_result(float** table, float* out) { out[I] = NextRowOf(table)[I]; }

#if __CUDA_ARCH__ >= 900
__global__ void follows_to_fetch(int** table) { Fetch(table[blockIdx.y]); }

__global__ void follows_to_put(int** table) {
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, table[blockIdx.y], tile, sizeof tile);
}

__global__ void follows_to_reduce(int** table) {
  ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, table[blockIdx.y], tile, sizeof tile);
}

__global__ void follows_constant_map() { Fetch(&constant_map); }

__global__ void follows_map_to_put(const CUtensorMap* map) {
  ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, map, {0}, tile);
}

__global__ void follows_map_to_reduce(const CUtensorMap* map) {
  ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, ptx::op_add, map, {0}, tile);
}

__global__ void plain_fetch(const int* cells) { Fetch(cells); }

__global__ void plain_map(int, const __grid_constant__ CUtensorMap map) { Fetch(&map); }
#endif

__global__ void plain_result(float* cells, float* out) { out[I] = *OwnCell(cells); }

__global__ void plain_batch_in_callee(const __grid_constant__ Batch batch, float* out) { out[I] = CellOf(batch); }

__global__ void plain_copy(const double2* in, double2* out) { out[I] = in[I]; }

__global__ void plain_struct(Pair pair) { pair.to[I] = pair.from[I]; }

__global__ void plain_batch(Batch batch) { batch.cells[blockIdx.y][I] = 1; }

__global__ void plain_gather(const long long* indices, const float* in, float* out) { out[I] = in[indices[I]]; }

__global__ void plain_gather_of_bytes(const long long* indices, const char* in, char* out) { out[I] = in[indices[I]]; }

__global__ void plain_constant_offset(const char* in, char* out) { out[I] = in[constant_offsets[1]]; }

__global__ void plain_variable(const long long* indices, float* out) { out[I] = global_array[indices[I]]; }

__global__ void plain_rows(const long long* starts, const long long* columns, const double* in, double* out) {
  for (long long at = starts[I]; at < starts[I + 1]; ++at) out[I] += in[columns[at]];
}

__global__ void plain_chain(const long long* next, long long* out) {
  long long at = I;
  while (next[at] >= 0) at = next[at];
  out[I] = at;
}

__global__ void plain_printing(double* cells) {
  assert(cells[I] > 0);
  printf("%f\n", cells[I + 1]);
  cells[I] = sin(cells[I]) / cells[I + 2];
}

// Its addresses come back from local memory, into registers that last held data.
__global__ void plain_local_table(const double* in, double* out) {
  const double* volatile rows[4] = {in, in + 1, out, out + 1};
  double sum = in[I];
  for (int i = 0; i < 4; ++i) sum = *rows[static_cast<int>(sum) & 3];
  out[I] = sum;
}
}
