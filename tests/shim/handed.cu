// Device functions that are called by name, and through an address that one kernel hands to another.
extern "C" {
__device__ __noinline__ void Inner(int* cell) { *cell = 1; }
__device__ __noinline__ void Outer(int* cell) { Inner(cell + 1); }
__device__ __noinline__ void BehindHanded(int* cell) { *cell = 2; }
__device__ __noinline__ void Handed(int* cell) { BehindHanded(cell + 1); }

__global__ void by_name(int* cell) { Outer(cell); }
__global__ void hands(void (**function)(int*)) { *function = Handed; }
__global__ void by_pointer(void (**function)(int*), int* cell) { (*function)(cell); }
__global__ void plain(int* cell) { *cell = 3; }
}
