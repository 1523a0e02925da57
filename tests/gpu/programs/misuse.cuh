// Leaks, failed calls, waits and uses after release.
#include <cufft.h>
#include <nvtx3/nvToolsExt.h>

#include <vector>

SCENE(leak_everything) {
  alignas(4096) static char page[4096];
  void* pointer = nullptr;
  size_t pitch = 0;
  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaTextureDesc sampling{};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaTextureObject_t texture = 0;
  cudaSurfaceObject_t surface = 0;
  OK(cudaMallocPitch(&pointer, &pitch, 100, 100));
  OK(cudaMallocAsync(&pointer, 4096, nullptr));
  OK(cudaHostRegister(page, sizeof page, 0));
  OK(cudaMallocArray(&resource.res.array.array, &format, 64, 64, cudaArraySurfaceLoadStore));
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  OK(cudaCreateSurfaceObject(&surface, &resource));

  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle block = 0;
  CUdeviceptr address = 0;
  CUmodule module = nullptr;
  OK(cuMemCreate(&block, 2 << 20, &properties, 0));
  OK(cuMemAddressReserve(&address, 2 << 20, 0, 0, 0));
  OK(cuMemMap(address, 2 << 20, 0, block, 0));
  OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }"));

  // Made by one API and released by the other.
  CUstream stream = nullptr;
  OK(cudaMalloc(&pointer, 4096));
  OK(cuMemFree(reinterpret_cast<CUdeviceptr>(pointer)));
  OK(cuStreamCreate(&stream, 0));
  OK(cudaStreamDestroy(stream));
  OK(cudaDeviceSynchronize());
}

SCENE(leak_until_reset) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));  // blame
  OK(cudaDeviceReset());
}

SCENE(leak_fft_plans) {
  cufftHandle plan = 0;
  for (int i = 0; i < 3; ++i) OK(cufftPlan1d(&plan, 100003, CUFFT_C2C, 4));  // blame
  OK(cufftDestroy(plan));
}

SCENE(out_of_memory) {
  void* pointer = nullptr;
  OK(cudaMalloc(&pointer, 256 << 20));                                // holder
  if (cudaMalloc(&pointer, 1ULL << 45) != cudaSuccess) std::exit(1);  // blame
}

SCENE(invalid_device) {
  if (cudaSetDevice(77) != cudaSuccess) std::exit(1);  // blame
}

__global__ void hungry(double* data) {
  double values[60];
#pragma unroll
  for (int i = 0; i < 60; ++i) values[i] = static_cast<volatile double*>(data)[i];
#pragma unroll
  for (int i = 0; i < 60; ++i) static_cast<volatile double*>(data)[i] = values[59 - i];
}

SCENE(too_many_registers) {
  hungry<<<1, 1024>>>(nullptr);  // blame
  OK(cudaDeviceSynchronize());
}

// The struct's size includes the padding behind its last member, and the kernel's parameters end before that.
SCENE(padded_arguments) {
  struct {
    int* data = nullptr;
    int count = 0;
  } packed;
  size_t bytes = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  OK(cuInit(0));
  OK(cuCtxCreate(&context, nullptr, 0, 0));
  OK(cuModuleLoadData(&module,
                      ".version 7.0\n.target sm_75\n.address_size 64\n"
                      ".visible .entry fill(.param .u64 data, .param .u32 count) { ret; }"));
  OK(cuModuleGetFunction(&kernel, module, "fill"));
  cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra);  // blame
  OK(cuCtxDestroy(context));
}

SCENE(detached_context) {
  CUcontext context = nullptr;
  OK(cuInit(0));
  OK(cuCtxCreate(&context, nullptr, 0, 0));
  OK(cuCtxDetach(context));
}

SCENE(free_on_other_stream) {
  const cudaStream_t user = NewStream();
  const cudaStream_t owner = NewStream();
  int* data = nullptr;
  OK(cudaMallocAsync(&data, 4096, user));
  store<<<1, 1, 0, user>>>(data, 0, 50);  // blame
  OK(cudaFreeAsync(data, owner));
  cudaDeviceSynchronize();
  cudaStreamDestroy(user);
  cudaStreamDestroy(owner);
}

SCENE(launch_after_free) {
  int* data = nullptr;
  OK(cudaMalloc(&data, 64 << 20));
  OK(cudaFree(data));
  store<<<1, 1>>>(data, 0, 0);  // blame
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

// Run with --gpu-times. The host works for a while after each wait, and the GPU has nothing to do meanwhile.
SCENE(gpu_times) {
  const cudaStream_t stream = NewStream();
  std::vector<int> host(1024);
  int* data = NewBuffer();
  for (int step = 0; step < 5; ++step) {
    nvtxRangePushA("step");
    spin<<<1, 1, 0, stream>>>(10);
    store<<<1, 1, 0, stream>>>(data, 0, 5);
    OK(cudaMemcpyAsync(host.data(), data, 4096, cudaMemcpyDeviceToHost, stream));  // blame
    nvtxRangePop();
    std::this_thread::sleep_for(std::chrono::milliseconds(8));
  }
  OK(cudaFree(data));
  OK(cudaStreamDestroy(stream));
}
