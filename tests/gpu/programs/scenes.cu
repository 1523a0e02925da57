// Small programs for a real GPU: scenes NAME. tests/gpu/scenes.py says what culprit must find in each, by the tags
// here.
#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

#include "dependent.cuh"
#include "pause.cuh"
#include "require.h"

#define SCENE(name)                                                       \
  void Scene_##name();                                                    \
  const bool name##_added = Scenes().emplace(#name, Scene_##name).second; \
  void Scene_##name()

std::map<std::string, void (*)()>& Scenes() {
  static std::map<std::string, void (*)()> scenes;
  return scenes;
}

constexpr long long kFarAway = 1LL << 36;

__global__ void store(int* data, long long index, int ms) {
  Pause(ms);
  data[index] = 1;  // device line
}

cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

#include "faults.cuh"
#include "guest.cuh"
#include "misuse.cuh"
// These use the others.
#include "bad_access.cuh"
#include "denied.cuh"
#include "dumped.cuh"
#include "traps.cuh"
#include "words.cuh"

int main(int argc, char** argv) {
  REQUIRE(argc == 2 && Scenes().count(argv[1]) == 1);
  Scenes()[argv[1]]();
}
