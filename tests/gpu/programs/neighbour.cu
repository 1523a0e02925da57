// Keeps the GPU busy from when it prints a line until its input ends, so that another process has to take turns with
// it.
#include <poll.h>

#include "pause.cuh"
#include "require.h"

int main() {
  OK(cudaFree(nullptr));
  std::puts("busy");
  std::fflush(stdout);
  for (pollfd input{0, POLLIN}; poll(&input, 1, 0) == 0;) {
    spin<<<1, 1>>>(100);
    OK(cudaDeviceSynchronize());
  }
}
