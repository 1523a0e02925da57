// mixed_meetings STREAMS SEEDS: for each seed, launches a kernel on each of up to so many streams, with random other
// work ahead of it and behind it. Prints the seeds whose kernels did not all run at once.
#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "meet.cuh"

constexpr size_t kLarge = 1 << 18;
constexpr int kMostFailures = 10;

struct Lane {
  cudaStream_t stream;
  cudaGraphExec_t graph;
};
using Step = std::function<cudaError_t(const Lane&)>;

Room* room;
char* device;
char* pinned;
cudaEvent_t early;  // is recorded only ahead of a meeting, so anything may wait for it
cudaEvent_t late;
cudaEvent_t timed;

std::vector<Step> StepsThatRecord(cudaEvent_t event) {
  std::vector<Step> steps = {
      [](const Lane& on) { return linger<<<1, 1, 0, on.stream>>>(), cudaGetLastError(); },
      [](const Lane& on) { return cudaGraphLaunch(on.graph, on.stream); },
      [](const Lane& on) {
        return cudaLaunchHostFunc(
            on.stream, [](void*) {}, nullptr);
      },
      [=](const Lane& on) { return cudaEventRecord(event, on.stream); },
      [](const Lane& on) { return cudaEventRecord(timed, on.stream); },
      [](const Lane& on) { return cudaStreamWaitEvent(on.stream, early); },
      [](const Lane& on) { return cudaStreamQuery(on.stream) == cudaErrorNotReady ? cudaSuccess : cudaGetLastError(); },
  };
  for (const size_t bytes : {size_t{64}, kLarge}) {
    steps.push_back([=](const Lane& on) { return cudaMemsetAsync(device, 0, bytes, on.stream); });
    for (const auto& ends : {std::pair(device, device + kLarge), {device, pinned}, {pinned, device}}) {
      steps.push_back([=](const Lane& on) {
        return cudaMemcpyAsync(ends.first, ends.second, bytes, cudaMemcpyDefault, on.stream);
      });
    }
  }
  return steps;
}

std::vector<Step> Script(int streams, std::mt19937& random) {
  std::vector<Step> script;
  const auto add = [&](const std::vector<Step>& steps) {
    for (int left = random() % 3; left > 0; --left) script.push_back(steps[random() % steps.size()]);
  };
  add(StepsThatRecord(early));
  script.push_back([=](const Lane& on) { return meet<<<1, 1, 0, on.stream>>>(room, streams), cudaGetLastError(); });
  add(StepsThatRecord(late));
  return script;
}

// One stream's steps after another's, or mixed. Several threads would sometimes fail untraced too.
void Play(const std::vector<Lane>& lanes, std::mt19937& random) {
  std::vector<std::vector<Step>> scripts;
  std::vector<size_t> turns;
  for (size_t i = 0; i < lanes.size(); ++i) {
    scripts.push_back(Script(lanes.size(), random));
    turns.insert(turns.end(), scripts[i].size(), i);
  }
  if (random() % 2 == 0) std::shuffle(turns.begin(), turns.end(), random);
  std::vector<size_t> next(lanes.size());
  for (const size_t i : turns) OK(scripts[i][next[i]++](lanes[i]));
}

// A new stream has markers, where one that has been used has progress words.
bool Try(std::vector<Lane> lanes, int seed) {
  std::mt19937 random(seed);
  lanes.resize(2 + random() % (lanes.size() - 1));
  const bool fresh = random() % 2 == 0;
  for (Lane& lane : lanes) OK(fresh && cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking));
  return AllMeet(room, lanes.size(), [&] {
    Play(lanes, random);
    for (const Lane& lane : lanes) OK(fresh && cudaStreamDestroy(lane.stream));
  });
}

Lane UsedLane() {
  Lane lane{};
  cudaGraph_t graph = nullptr;
  OK(cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking));
  OK(cudaStreamBeginCapture(lane.stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 2; ++i) linger<<<1, 1, 0, lane.stream>>>();
  OK(cudaStreamEndCapture(lane.stream, &graph) || cudaGraphInstantiate(&lane.graph, graph) || cudaGraphDestroy(graph));
  for (const Step& step : StepsThatRecord(early)) OK(step(lane));
  for (int i = 0; i < 100; ++i) meet<<<1, 1, 0, lane.stream>>>(room, 0);
  OK(cudaStreamSynchronize(lane.stream));
  return lane;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  OK(cudaMalloc(&room, sizeof *room) || cudaMalloc(&device, 2 * kLarge) || cudaMallocHost(&pinned, kLarge));
  OK(cudaMemset(room, 0, sizeof *room) || cudaDeviceSynchronize() || cudaEventCreate(&timed));
  for (cudaEvent_t* event : {&early, &late}) OK(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  std::vector<Lane> lanes(std::atoi(argv[1]));
  std::generate(lanes.begin(), lanes.end(), UsedLane);
  for (int seed = 0, failures = 0; seed < std::atoi(argv[2]) && failures < kMostFailures; ++seed) {
    if (Try(lanes, seed)) continue;
    std::printf("%d\n", seed);
    ++failures;
  }
}
