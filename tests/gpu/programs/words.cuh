// Faults, hangs and waits once the driver's progress words have taken the markers' place.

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
