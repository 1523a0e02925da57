// Device code that launches work itself.
__device__ __noinline__ void Launch(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }
__device__ void (*launch)(cudaGraphExec_t) = Launch;

extern "C" {
__global__ void launcher(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }
__global__ void by_callee(cudaGraphExec_t graph) { Launch(graph); }
__global__ void by_pointer(cudaGraphExec_t graph) { launch(graph); }
__global__ void fills(cudaGraphExec_t graph) { Launch(graph); }  // a namesake of one in asserts.cu
__global__ void plain(int* out) { *out = 1; }
}
