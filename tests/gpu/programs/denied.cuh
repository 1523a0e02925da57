// Pointers that lead straight to memory which the GPU may not use, or no longer.

int* BufferOfDestroyedContext() {
  CUcontext context = nullptr;
  CUdeviceptr data = 0;
  OK(cuCtxCreate(&context, nullptr, 0, 0));
  OK(cuMemAlloc(&data, 4 << 20));
  OK(cuCtxDestroy(context));  // destroyed
  return reinterpret_cast<int*>(data);
}

int* BufferOfGraphThatNeverRan() {
  const cudaStream_t stream = NewStream();
  int* data = nullptr;
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&data, 4 << 20, stream));  // the buffer
  OK(cudaStreamEndCapture(stream, &graph));
  return data;
}

int* VariableOfUnloadedModule() {
  CUmodule module = nullptr;
  CUdeviceptr data = 0;
  size_t bytes = 0;
  OK(cuModuleLoadData(&module,
                      ".version 7.0\n.target sm_75\n.address_size 64\n.visible .global .b32 cells[2097152];\n"));
  OK(cuModuleGetGlobal(&data, &bytes, module, "cells"));
  OK(cuModuleUnload(module));
  return reinterpret_cast<int*>(data);
}

int* ReadOnlyBuffer() {
  void* data = mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  OK(cudaHostRegister(data, 1 << 20, cudaHostRegisterReadOnly));
  return static_cast<int*>(data);
}

int* MappingWithoutAccess() {
  constexpr size_t kBytes = 2 << 20;
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr data = 0;
  OK(cuMemCreate(&memory, kBytes, &properties, 0));
  OK(cuMemAddressReserve(&data, kBytes, 0, 0, 0));
  OK(cuMemMap(data, kBytes, 0, memory, 0));
  return reinterpret_cast<int*>(data);
}

__device__ int device_cells[4096];

int* VariableByName() { return device_cells; }

int* UncheckedAllocation() {
  int* data = nullptr;
  cudaMalloc(&data, size_t{1} << 45);  // unchecked
  return data;
}

SCENE(read_after_context) { Beside(touch, BufferOfDestroyedContext, 5000, Way::kRead); }
SCENE(read_of_graph_memory) { Beside(touch, BufferOfGraphThatNeverRan, 5000, Way::kRead); }
SCENE(read_after_unload) { Beside(touch, VariableOfUnloadedModule, 400000, Way::kRead); }
SCENE(write_to_read_only) { Beside(touch, ReadOnlyBuffer, 5000, Way::kWrite); }
SCENE(read_without_access) { Beside(touch, MappingWithoutAccess, 5000, Way::kRead); }
SCENE(read_of_variable_by_name) { Beside(touch, VariableByName, 5000, Way::kRead); }
SCENE(read_after_failed_allocation) { Beside(touch, UncheckedAllocation, 12, Way::kRead); }
