// Faults for test_gpu_dump.py. The driver ends each process.

// Only their pointers tell the two launches apart.
__global__ void hand_over(const int* from, int* to, int ms) {
  Pause(ms);
  *to = *from;  // device line
}

SCENE(read_beside_same_launch) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t guilty = NewStream();
  int* const data = NewBuffer();
  hand_over<<<1, 1, 0, guilty>>>(data + kFarAway, data, 50);  // blame
  hand_over<<<1, 1, 0, busy>>>(data, data + 1, 1500);
  cudaDeviceSynchronize();
}

SCENE(copy_of_freed_memory_in_graph) {
  const cudaStream_t stream = NewStream();
  int* const data = NewBuffer();
  int* const source = LargeBuffer();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  store<<<1, 1, 0, stream>>>(data, 0, 0);
  OK(cudaMemcpyAsync(data + 1, source, 12, cudaMemcpyDeviceToDevice, stream));  // blame
  OK(cudaMemcpyAsync(data + 8, data, 12, cudaMemcpyDeviceToDevice, stream));
  store<<<1, 1, 0, stream>>>(data, 0, 0);
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaFree(source));
  OK(cudaGraphLaunch(executable, stream));
  cudaDeviceSynchronize();
}
