// Kernels that let a dependent launch start early, in a function that they call.
__device__ __noinline__ void Trigger() { cudaTriggerProgrammaticLaunchCompletion(); }

__device__ void (*trigger)() = Trigger;

extern "C" __global__ void by_name() { Trigger(); }

extern "C" __global__ void by_pointer(void (*function)()) { function(); }
