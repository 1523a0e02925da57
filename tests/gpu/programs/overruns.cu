// overruns SEED: kernels of everyday shapes and sizes run side by side, and one reads outside its input. Its mistake
// grows until it faults. tests/gpu/overruns.py judges the report by the tags here. With -DPOOLED, the buffers come from
// the stream-ordered pool.
#include <random>
#include <vector>

#include "dice.h"
#include "pause.cuh"
#include "require.h"

constexpr int kBlock = 256;
constexpr int kRow = 64;

// How a kernel's grid and its output go with its input.
enum Shape { kMap, kStride, kSum, kPartials, kHistogram, kRows, kCounter, kShapes };

// kBytes: the input was given a byte for each element. That one does not grow, and need not fault.
enum Mistake { kCount, kRowBehind, kRowAhead, kSearch, kIndex, kBytes, kMistakes };

// In ints, since a 64-bit number could pass for an address.
struct Reads {
  int count = 0;
  int shift = 0;
  int run = 1;       // elements that a thread reads one after another
  int searched = 0;  // by the first thread alone, in cache lines
  int index = 0;     // likewise
};

__global__ void work(const float* in, float* out, Reads reads, int ms) {
  const volatile float* cells = in;
  const long long thread = blockIdx.x * 1LL * kBlock + threadIdx.x;
  float sum = 0;
  for (long long i = thread * reads.run; i < reads.count; i += gridDim.x * 1LL * kBlock * reads.run) {
    for (int k = 0; k < reads.run && i + k < reads.count; ++k) sum += cells[i + k + reads.shift];
  }
  if (thread != 0) return;
  for (long long line = 0; line < reads.searched; ++line) sum += cells[line * 32];
  *out = sum + cells[reads.index];
  Pause(ms);
}

struct Job {
  Shape shape;
  int elements;
  float* in = nullptr;
  float* out = nullptr;
  cudaStream_t stream = nullptr;

  int Blocks(int count) const {
    return shape == kStride ? 1024 : (count - 1) / (shape == kRows ? kRow * kBlock : kBlock) + 1;
  }

  size_t InBytes() const { return sizeof(float) * (shape == kCounter ? 1 : elements); }

  size_t OutBytes() const {
    const int counts[] = {elements, elements, 1, Blocks(elements), 256, elements / kRow, 1};
    return sizeof(float) * counts[shape];
  }

  Reads Right() const { return {shape == kCounter ? 1 : elements, 0, shape == kRows ? kRow : 1}; }
};

Reads Wrong(const Job& job, Mistake mistake, int excess) {
  Reads reads = job.Right();
  if (mistake == kCount) reads.count += excess;
  if (mistake == kRowBehind) reads.shift = excess;
  if (mistake == kRowAhead) reads.shift = -excess;
  if (mistake == kSearch) reads.searched = (reads.count + excess) / 32 + 1;
  if (mistake == kIndex) reads.index = reads.count + excess;
  return reads;
}

#ifdef POOLED
#define ALLOCATE(pointer, bytes) cudaMallocAsync(pointer, bytes, nullptr)
#else
#define ALLOCATE cudaMalloc
#endif

// The first job is the guilty one.
void Allocate(std::vector<Job>& jobs, Mistake mistake, std::mt19937& random) {
  for (const size_t i : Shuffled(2 * jobs.size(), random)) {
    Job& job = jobs[i / 2];
    if (i == 0) {
      OK(ALLOCATE(&job.in, job.InBytes() / (mistake == kBytes ? sizeof(float) : 1)));  // overrun
    } else {
      OK(i % 2 == 0 ? ALLOCATE(&job.in, job.InBytes()) : ALLOCATE(&job.out, job.OutBytes()));
    }
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  std::mt19937 random(std::atoi(argv[1]));
  std::vector<Job> jobs(2 + random() % 3);
  for (Job& job : jobs) {
    const bool guilty = &job == &jobs.front();
    job = {static_cast<Shape>(random() % (guilty ? kCounter : kShapes)), Power(12, 25, random)};
    OK(cudaStreamCreateWithFlags(&job.stream, cudaStreamNonBlocking));
  }
  const auto mistake = static_cast<Mistake>(random() % kMistakes);
  Allocate(jobs, mistake, random);
  // Loading a kernel waits for the others.
  spin<<<1, 1>>>(0);
  work<<<1, 1>>>(jobs.front().in, jobs.front().out, {}, 0);
  OK(cudaDeviceSynchronize());
  for (long long excess = Power(10, 24, random); excess < 1 << 30; excess *= 4) {
    const Reads wrong = Wrong(jobs.front(), mistake, static_cast<int>(excess));
    for (const size_t i : Shuffled(jobs.size(), random)) {
      const Job& job = jobs[i];
      if (i == 0) {
        spin<<<1, 1, 0, job.stream>>>(1);  // until the others are launched
        work<<<job.Blocks(wrong.count), kBlock, 0, job.stream>>>(job.in, job.out, wrong, 0);  // blame
      } else {
        work<<<job.Blocks(job.elements), kBlock, 0, job.stream>>>(job.in, job.out, job.Right(), 30);
      }
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  }
}
