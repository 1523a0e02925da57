// Kernels that wait for each other, but only for a while.
#pragma once

#include "pause.cuh"
#include "require.h"

struct Room {
  int arrived;
  int gave_up;
};

__global__ void meet(Room* room, int expected) {
  constexpr long long kPatienceNs = 200'000'000;
  volatile Room& seen = *room;
  atomicAdd(&room->arrived, 1);
  for (const long long start = Now(); seen.arrived < expected && seen.gave_up == 0;) {
    if (Now() - start > kPatienceNs) seen.gave_up = 1;
  }
}

__global__ void linger() { __nanosleep(50'000); }

// Whether the `expected` kernels that `launch` sends to the room all ran at once.
template <typename Launch>
bool AllMeet(Room* room, int expected, Launch launch) {
  OK(cudaMemset(room, 0, sizeof *room) || cudaDeviceSynchronize());
  launch();
  OK(cudaGetLastError() || cudaDeviceSynchronize());
  Room outcome{};
  OK(cudaMemcpy(&outcome, room, sizeof outcome, cudaMemcpyDeviceToHost));
  REQUIRE(outcome.arrived == expected);
  return outcome.gave_up == 0;
}
