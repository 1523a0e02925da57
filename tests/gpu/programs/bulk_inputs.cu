// bulk_inputs WAY: a kernel fetches its input with the tensor memory accelerator (sm_90), and the input was freed. An
// innocent kernel runs beside it, with a buffer that ends where the input began.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "barrier.cuh"
#include "bystander.cuh"
#include "require.h"

__constant__ CUtensorMap kept_map;

__device__ void FetchBy(const CUtensorMap* map) {
  Fetch(kTileBytes, [&](char* tile, uint64_t* arrived) {
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, map, {0}, arrived);
  });
}

__global__ void from_table(const long long* table) {
  Fetch(kTileBytes, [&](char* tile, uint64_t* arrived) {
    const auto* const cells = reinterpret_cast<const char*>(*table);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, cells, uint32_t{kTileBytes}, arrived);
  });
}

__global__ void from_constant() { FetchBy(&kept_map); }

__global__ void from_argument(const __grid_constant__ CUtensorMap map) { FetchBy(&map); }

CUtensorMap MapOf(float* cells) {
  void* encode = nullptr;
  OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault));
  const cuuint64_t size = StaleInput::kBytes;
  const cuuint32_t step = 1;
  CUtensorMap map{};
  OK(reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(encode)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 1, cells, &size, &size, &kTileBytes, &step, CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  const StaleInput input;
  const cudaStream_t stream = input.stream;
  const CUtensorMap map = MapOf(input.in);
  OK(cudaMemcpyToSymbol(kept_map, &map, sizeof map));
  input.RunBeforeAndAfterFree([&] {
    if (way == "table") from_table<<<1, 1, 0, stream>>>(input.integers());  // by table
    if (way == "constant") from_constant<<<1, 1, 0, stream>>>();            // by constant
    if (way == "argument") from_argument<<<1, 1, 0, stream>>>(map);         // by argument
  });
}
