// Faults, hangs and waits once the driver's progress words have taken the markers' place.
#include <cuda_pipeline.h>

// Enough short kernels for the words to be found, proven and trusted on this stream.
void ShowProgress(cudaStream_t stream, int* data) {
  for (int round = 0; round < 12; ++round) {
    for (int i = 0; i < 8; ++i) {
      store<<<1, 1, 0, stream>>>(data, 0, round == 8 ? 20 : 0);
      // On a shared GPU a kernel starts late, and one must be seen while it runs.
      if (round == 8) std::this_thread::sleep_for(std::chrono::milliseconds(17));
    }
    OK(cudaStreamSynchronize(stream));
  }
}

SCENE(fault_by_word) {
  int* data = NewBuffer();
  ShowProgress(nullptr, data);
  for (int i = 0; i < 300; ++i) store<<<1, 1>>>(data, i, 0);
  store<<<1, 1>>>(data, kFarAway, 0);  // blame
  for (int i = 0; i < 300 && cudaPeekAtLastError() == cudaSuccess; ++i) store<<<1, 1>>>(data, i, 0);
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

// It ends without waiting for its copy.
__global__ void start_copy(const int* data, long long index) {
  __shared__ int cell;
  __pipeline_memcpy_async(&cell, data + index, sizeof cell);
}

SCENE(fault_in_unwaited_copy) {
  int* data = NewBuffer();
  start_copy<<<1, 1>>>(data, 0);
  ShowProgress(nullptr, data);
  start_copy<<<1, 1>>>(data, kFarAway);  // blame
  for (int i = 0; i < 3; ++i) store<<<1, 1>>>(data, i, 20);
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENE(fault_among_transfers) {
  constexpr size_t kBytes = 1 << 20;
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  char* large = nullptr;
  OK(cudaMalloc(&large, 2 * kBytes));
  ShowProgress(stream, data);
  for (int i = 0; i < 400 && cudaPeekAtLastError() == cudaSuccess; ++i) {
    cudaMemsetAsync(large, 0, i % 2 == 0 ? 4 : kBytes - 1, stream);
    cudaMemcpyAsync(large + kBytes, large, kBytes - i, cudaMemcpyDeviceToDevice, stream);
    if (i == 300) store<<<1, 1, 0, stream>>>(data, kFarAway, 0);  // blame
    if (i % 3 == 0) store<<<1, 1, 0, stream>>>(data, 0, 0);
  }
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}

__global__ void trap_if(bool traps) {
  if (traps) __trap();
}

// An error that a memset can cause too, and for which the driver names neither kernel nor address.
SCENE(trap_behind_memset) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  ShowProgress(stream, data);
  for (int i = 0; i < 60 && cudaPeekAtLastError() == cudaSuccess; ++i) {
    cudaMemsetAsync(data, 0, 4, stream);
    trap_if<<<1, 1, 0, stream>>>(i == 40);  // blame
  }
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure);
}

// One memset's memory is unmapped while it is queued.
void FaultInMemset(cudaError_t (*launch)(cudaStream_t, int*)) {
  constexpr size_t kBytes = 2 << 20;
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  const CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr mapped = 0;
  OK(cuMemCreate(&memory, kBytes, &kind, 0));
  OK(cuMemAddressReserve(&mapped, kBytes, 0, 0, 0));
  OK(cuMemMap(mapped, kBytes, 0, memory, 0));
  OK(cuMemSetAccess(mapped, kBytes, &access, 1));
  OK(cudaMemsetAsync(data, 0, 8, stream));
  OK(launch(stream, data));
  ShowProgress(stream, data);
  store<<<1, 1, 0, stream>>>(data, 0, 300);
  for (int i = 0; i < 60; ++i) {
    OK(cudaMemsetAsync(i == 40 ? reinterpret_cast<void*>(mapped) : data + 8, 0, 4, stream));  // blame
    OK(launch(stream, data));
  }
  OK(cuMemUnmap(mapped, kBytes));
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure);
}

SCENE(fault_in_memset) {
  FaultInMemset([](cudaStream_t stream, int* data) {
    store<<<1, 1, 0, stream>>>(data, 0, 0);
    return cudaPeekAtLastError();
  });
}

SCENE(fault_in_memset_ahead_of_dependent_launch) {
  FaultInMemset([](cudaStream_t stream, int* data) { return LaunchDependent(stream, data, 2); });
}

SCENE(hang_by_word) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  ShowProgress(stream, data);
  for (const int ms : {1, 100, 7000, 1}) {
    if (ms == 7000) {
      store<<<1, 1, 0, stream>>>(data, 1, ms);  // blame
    } else {
      store<<<1, 1, 0, stream>>>(data, 0, ms);
    }
  }
  OK(cudaStreamSynchronize(stream));  // waiting
}

SCENE(wait_by_word) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  ShowProgress(stream, data);
  for (int i = 0; i < 10; ++i) {
    int* scratch = NewBuffer();
    store<<<1, 1, 0, stream>>>(data, 0, i % 2 * 20);  // waited for
    if (i % 2 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    OK(cudaFree(scratch));  // blame
  }
  store<<<1, 1, 0, stream>>>(data, 0, 20);
  OK(cudaStreamDestroy(stream));
  OK(cudaDeviceSynchronize());
  OK(cudaFree(data));
}

// The dependent launch may start early, so it is a second suspect unless a marker happens to lie between the two.
SCENE(fault_ahead_of_dependent_launch) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  OK(cudaMemsetAsync(data, 0, 8, stream));
  OK(LaunchDependent(stream, data, 2));
  ShowProgress(stream, data);
  store<<<1, 1, 0, stream>>>(data, kFarAway, 20);  // blame
  OK(LaunchDependent(stream, data, 2));
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}
