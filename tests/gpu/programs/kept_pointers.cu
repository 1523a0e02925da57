// kept_pointers SEED: kernels run side by side and come by their inputs in different ways, some through a pointer kept
// in memory. One's input is null, the host's, freed or too short. tests/gpu/overruns.py judges the report by the tags.
#include <cstdio>
#include <random>
#include <vector>

#include "dice.h"
#include "pause.cuh"
#include "require.h"

constexpr int kBlock = 256;
constexpr int kMostJobs = 4;

enum Way { kArgument, kMember, kTable, kDescriptor, kVariable, kWays };
enum Mistake { kNull, kHost, kFreed, kShort, kMistakes };

struct Input {
  const float* cells;
  int count;
};

struct Slot {
  int index;
};

__constant__ Input inputs[kMostJobs];

__device__ const float* Cells(const float* argument) { return argument; }
__device__ const float* Cells(Input member) { return member.cells; }
__device__ const float* Cells(const float* const* table) { return *table; }
__device__ const float* Cells(const Input* descriptor) { return descriptor->cells; }
__device__ const float* Cells(Slot variable) { return inputs[variable.index].cells; }

// `bias` is optional.
template <typename Source>
__global__ void sum(Source source, const float* bias, float* out, int count, int ms) {
  const volatile float* cells = Cells(source);
  const long long thread = blockIdx.x * 1LL * kBlock + threadIdx.x;
  float total = bias != nullptr ? *bias : 0;
  for (long long i = thread; i < count; i += gridDim.x * kBlock) total += cells[i];
  if (thread != 0) return;
  *out = total;
  Pause(ms);
}

struct Job {
  Way way;
  int elements;
  Slot slot;
  bool biased;
  float* in = nullptr;
  float* out = nullptr;
  Input* kept = nullptr;
  cudaStream_t stream = nullptr;

  void Keep() const {
    const Input input = {in, elements};
    if (kept != nullptr) OK(cudaMemcpy(kept, &input, sizeof input, cudaMemcpyHostToDevice));
    if (way == kVariable) OK(cudaMemcpyToSymbol(inputs, &input, sizeof input, slot.index * sizeof input));
  }

  template <typename Launch>
  void Pass(Launch launch) const {
    if (way == kArgument) launch(static_cast<const float*>(in));
    if (way == kMember) launch(Input{in, elements});
    if (way == kTable) launch(reinterpret_cast<const float* const*>(kept));
    if (way == kDescriptor) launch(static_cast<const Input*>(kept));
    if (way == kVariable) launch(slot);
  }

  void Run(int count, bool guilty) const {
    const float* bias = biased ? out : nullptr;
    const int blocks = std::min(64, (elements - 1) / kBlock + 1);
    Pass([&](auto source) {
      if (guilty) {
        spin<<<1, 1, 0, stream>>>(1);                                     // until the others are launched
        sum<<<blocks, kBlock, 0, stream>>>(source, bias, out, count, 0);  // blame
      } else {
        sum<<<blocks, kBlock, 0, stream>>>(source, bias, out, count, count == 0 ? 0 : 30);
      }
    });
  }
};

// The first job is the guilty one.
void Allocate(std::vector<Job>& jobs, std::mt19937& random) {
  for (const size_t i : Shuffled(jobs.size(), random)) {
    Job& job = jobs[i];
    if (i == 0) {
      OK(cudaMalloc(&job.in, job.elements * sizeof(float)));  // overrun
    } else {
      OK(cudaMalloc(&job.in, job.elements * sizeof(float)));
    }
    OK(cudaMalloc(&job.out, (random() % 2 == 0 ? 1 : job.elements) * sizeof(float)));
    if (job.way == kTable || job.way == kDescriptor) OK(cudaMalloc(&job.kept, sizeof(Input)));
    OK(cudaStreamCreateWithFlags(&job.stream, cudaStreamNonBlocking));
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  std::mt19937 random(std::atoi(argv[1]));
  std::vector<Job> jobs(1 + random() % kMostJobs);
  for (int index = 0; index < static_cast<int>(jobs.size()); ++index) {
    const Way way = index != 0 && random() % 2 == 0 ? kArgument : static_cast<Way>(random() % kWays);
    jobs[index] = {way, Power(14, 23, random), {index}, random() % 2 == 0};
  }
  Job& guilty = jobs.front();
  const auto mistake = static_cast<Mistake>(random() % kMistakes);
  std::printf("way %d, mistake %d\n", guilty.way, mistake);
  Allocate(jobs, random);
  // Loading a kernel waits for the others.
  spin<<<1, 1>>>(0);
  for (const Job& job : jobs) job.Run(0, false);
  OK(cudaDeviceSynchronize());

  std::vector<float> on_host(mistake == kHost ? guilty.elements : 0);
  if (mistake == kNull || mistake == kHost) guilty.in = mistake == kHost ? on_host.data() : nullptr;
  for (const Job& job : jobs) job.Keep();
  OK(cudaDeviceSynchronize());
  if (mistake == kFreed) OK(cudaFree(guilty.in));
  for (long long excess = mistake == kShort ? Power(10, 20, random) : 0; excess < 1 << 30; excess *= 4) {
    for (const size_t i : Shuffled(jobs.size(), random))
      jobs[i].Run(jobs[i].elements + (i == 0 ? static_cast<int>(excess) : 0), i == 0);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    if (excess == 0) break;
  }
}
