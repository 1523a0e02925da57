// The kernel of optional_null.py.
#include "../programs/pause.cuh"

__global__ void shift(float* value, const float* bias, bool has_bias, int ms) {
  Pause(ms);
  if (has_bias) *value += *bias;
}

extern "C" void launch(cudaStream_t stream, float* value, const float* bias, bool has_bias, int ms) {
  shift<<<1, 1, 0, stream>>>(value, bias, has_bias, ms);
}
