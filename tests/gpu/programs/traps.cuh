// Kernels that stop themselves. The driver reports that one did, but not which.
#include <cooperative_groups.h>

__global__ void require_positive(int value) {
  if (value <= 0) __trap();  // device line
}

__global__ void sync_grid() {
  cooperative_groups::this_grid().sync();  // device line
}

SCENE(trap_in_graph) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 8; ++i) {
    OK(cudaMemsetAsync(data, 0, 4, stream));
    store<<<1, 1, 0, stream>>>(data, 0, 0);
    if (i == 4) require_positive<<<1, 1, 0, stream>>>(0);  // blame
  }
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, stream));
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure);
}

SCENE(grid_sync_in_plain_launch) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t stream = NewStream();
  cudaFuncAttributes attributes{};
  OK(cudaFuncGetAttributes(&attributes, sync_grid));  // loading it later would wait for the other stream
  spin<<<1, 1, 0, busy>>>(500);
  sync_grid<<<2, 32, 0, stream>>>();  // blame
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure);
}
