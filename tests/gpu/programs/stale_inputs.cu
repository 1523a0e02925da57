// stale_inputs WAY: a kernel's input was freed, and only its code shows that it follows a pointer. An innocent kernel
// runs beside it, with a buffer that ends where the input began.
#include <string>

#include "bystander.cuh"
#include "require.h"

struct Rows {
  float** rows;
  size_t count;
};

__device__ const float* kept;

__global__ void keep(float** table) { kept = *table; }

__global__ void from_member(Rows rows, float* out) { *out = *rows.rows[rows.count - 1]; }

__global__ void from_variable(float* out) { *out = *kept; }

__global__ void from_integer(const long long* table, float* out) { *out = *reinterpret_cast<const float*>(*table); }

__global__ void from_texture(cudaTextureObject_t texture, float* out) { *out = tex1Dfetch<float>(texture, 0); }

__global__ void from_list(const long long* link, int steps, float* out) {
#pragma unroll 1
  for (; steps > 0; --steps) link = reinterpret_cast<const long long*>(*link);
  *out = link != nullptr;
}

__global__ void from_stack(const long long* root, int steps, float* out) {
  const long long* pending[32] = {root};
#pragma unroll 1
  for (int i = 0; i < steps; ++i) pending[i + 1] = reinterpret_cast<const long long*>(*pending[i / 2]);
  *out = pending[steps] != nullptr;
}

__device__ __noinline__ const float* Kept() { return kept; }

__global__ void from_result(float* out) { *out = *Kept(); }

cudaTextureObject_t TextureOf(float* cells) {
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {cells, cudaCreateChannelDesc<float>(), StaleInput::kBytes};
  const cudaTextureDesc reading{};
  cudaTextureObject_t texture = 0;
  OK(cudaCreateTextureObject(&texture, &resource, &reading, nullptr));
  return texture;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  const StaleInput input;
  const cudaStream_t stream = input.stream;
  float* const out = input.out;
  const long long* const integers = input.integers();
  keep<<<1, 1>>>(input.table);
  const cudaTextureObject_t texture = TextureOf(input.in);
  input.RunBeforeAndAfterFree([&] {
    if (way == "member") from_member<<<1, 1, 0, stream>>>({input.table, 1}, out);  // by member
    if (way == "variable") from_variable<<<1, 1, 0, stream>>>(out);                // by variable
    if (way == "integer") from_integer<<<1, 1, 0, stream>>>(integers, out);        // by integer
    if (way == "texture") from_texture<<<1, 1, 0, stream>>>(texture, out);         // by texture
    if (way == "list") from_list<<<1, 1, 0, stream>>>(integers, 2, out);           // by list
    if (way == "stack") from_stack<<<1, 1, 0, stream>>>(integers, 3, out);         // by stack
    if (way == "result") from_result<<<1, 1, 0, stream>>>(out);                    // by result
  });
}
