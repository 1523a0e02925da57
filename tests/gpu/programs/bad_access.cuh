// Each kind of fault that the driver's report tells apart, while another stream is busy.

enum class Way { kNone, kRead, kWrite, kAtomic };

__device__ __forceinline__ void Touch(volatile int* cell, Way way) {
  if (way == Way::kRead) *cell;                                   // reads
  if (way == Way::kWrite) *cell = 1;                              // writes
  if (way == Way::kAtomic) atomicAdd(const_cast<int*>(cell), 1);  // adds
}

__global__ void touch(int* data, long long bytes, Way way) {
  Touch(reinterpret_cast<int*>(reinterpret_cast<char*>(data) + bytes), way);
}

__global__ void touch_shared(int*, long long bytes, Way way) {
  __shared__ int tile[32];
  Touch(reinterpret_cast<int*>(reinterpret_cast<char*>(tile) + bytes), way);
}

__device__ __noinline__ void TouchLocal(long long bytes, Way way) {
  int cells[32];
  Touch(reinterpret_cast<int*>(reinterpret_cast<char*>(cells) + bytes), way);
}

__global__ void touch_local(int*, long long bytes, Way way) { TouchLocal(bytes, way); }

__device__ __noinline__ int Recurse(long long depth) {
  volatile int frame[16];
  for (int i = 0; i < 16; ++i) frame[i] = i;
  return depth == 0 ? 0 : frame[Recurse(depth - 1) % 16];
}

__global__ void recurse(int* data, long long depth, Way) { *data = Recurse(depth); }

// The data comes last, so that nothing else is allocated behind it.
void Beside(decltype(&touch) kernel, int* (*make_data)(), long long bytes, Way way) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t guilty = NewStream();
  static int* const spare = NewBuffer();
  kernel<<<1, 1, 0, guilty>>>(spare, 0, Way::kNone);
  spin<<<1, 1, 0, busy>>>(0);
  OK(cudaDeviceSynchronize());
  int* const data = make_data();
  spin<<<1, 1, 0, busy>>>(1500);
  kernel<<<1, 1, 0, guilty>>>(data, bytes, way);  // blame
  REQUIRE(cudaStreamSynchronize(guilty) != cudaSuccess);
}

// The driver hands out addresses downwards, so nothing lies behind the first large buffer.
int* LargeBuffer() {
  int* data = nullptr;
  OK(cudaMalloc(&data, 66 << 20));  // the buffer
  return data;
}

int* Null() { return nullptr; }

int* FreedBuffer() {
  int* data = LargeBuffer();
  OK(cudaFree(data));  // freed
  return data;
}

// As after a foreign function call that takes it for an int.
template <bool kNegative>
int* CutBuffer() {
  for (;;) {
    const auto low_half = static_cast<int32_t>(reinterpret_cast<intptr_t>(LargeBuffer()));
    if (low_half != 0 && (low_half < 0) == kNegative) return reinterpret_cast<int*>(intptr_t{low_half});
  }
}

int* BehindNull() { return reinterpret_cast<int*>(40000); }

// Where the heap lies in a program that is not position-independent.
int* LowHostBuffer() {
  return static_cast<int*>(mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0));
}

SCENE(read_through_cut_pointer) { Beside(touch, CutBuffer<false>, 5000, Way::kRead); }
SCENE(read_through_negative_pointer) { Beside(touch, CutBuffer<true>, 5000, Way::kRead); }
SCENE(read_through_null_with_offset) { Beside(touch, BehindNull, 12, Way::kRead); }
SCENE(read_of_low_host_memory) { Beside(touch, LowHostBuffer, 5000, Way::kRead); }
SCENE(write_past_end) { Beside(touch, LargeBuffer, (66 << 20) + 5000, Way::kWrite); }
SCENE(read_through_null) { Beside(touch, Null, 12, Way::kRead); }
SCENE(atomic_below_buffer) { Beside(touch, LargeBuffer, 4LL * INT32_MIN, Way::kAtomic); }
SCENE(write_to_host_memory) {
  Beside(
      touch, [] { return new int[1 << 20]; }, 400000, Way::kWrite);
}
SCENE(misaligned_read) { Beside(touch, LargeBuffer, 6, Way::kRead); }
SCENE(misaligned_write) { Beside(touch, LargeBuffer, 6, Way::kWrite); }
SCENE(misaligned_atomic) { Beside(touch, LargeBuffer, 6, Way::kAtomic); }
SCENE(read_outside_shared) { Beside(touch_shared, Null, 1 << 20, Way::kRead); }
SCENE(write_outside_shared) { Beside(touch_shared, Null, 1 << 20, Way::kWrite); }
SCENE(atomic_outside_shared) { Beside(touch_shared, Null, 1 << 20, Way::kAtomic); }
SCENE(misaligned_in_shared) { Beside(touch_shared, Null, 6, Way::kWrite); }
SCENE(write_outside_stack) { Beside(touch_local, Null, 1 << 20, Way::kWrite); }
SCENE(read_at_wild_address) { Beside(touch, Null, 1LL << 60, Way::kRead); }
SCENE(write_below_null) { Beside(touch, Null, -4, Way::kWrite); }
SCENE(stack_overflow) { Beside(recurse, LargeBuffer, 400, Way::kNone); }
SCENE(read_of_freed_memory) { Beside(touch, FreedBuffer, 40 << 20, Way::kRead); }

__global__ void follow(int** table) { Touch(*table, Way::kRead); }

// The freed buffer lay 30 MiB behind that of a bystander, so the address also looks like the bystander's overrun.
SCENE(stale_pointer_in_table) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t guilty = NewStream();
  int** const table = reinterpret_cast<int**>(NewBuffer());
  int* const freed = LargeBuffer();
  int* const neighbour = LargeBuffer();
  OK(cudaMemcpy(table, &freed, sizeof freed, cudaMemcpyHostToDevice));
  follow<<<1, 1, 0, guilty>>>(table);
  store<<<1, 1, 0, busy>>>(neighbour, 0, 0);
  OK(cudaFree(freed));  // freed
  store<<<1, 1, 0, busy>>>(neighbour, 0, 1500);
  follow<<<1, 1, 0, guilty>>>(table);  // blame
  REQUIRE(cudaStreamSynchronize(guilty) == cudaErrorIllegalAddress);
}

// The program never asks how its kernel went.
SCENE(fault_before_reset) {
  touch<<<1, 1>>>(LargeBuffer(), 6, Way::kWrite);  // blame
  cudaDeviceReset();
}

// When the driver handles the fault, it ends the wait for the host function, and the copy's marker is passed.
SCENE(fault_ahead_of_host_function) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  int* pinned = nullptr;
  OK(cudaMallocHost(&pinned, 4096));
  store<<<1, 1, 0, stream>>>(data, kFarAway, 20);  // blame
  OK(cudaLaunchHostFunc(
      stream, [](void*) {}, nullptr));
  OK(cudaMemcpyAsync(pinned, data, 4096, cudaMemcpyDeviceToHost, stream));
  spin<<<1, 1, 0, stream>>>(0);
  std::this_thread::sleep_for(std::chrono::milliseconds(600));
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}
