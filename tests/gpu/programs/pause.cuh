#pragma once

__device__ long long Now() {
  long long ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

__device__ void Pause(int ms) {
  for (const long long start = Now(); Now() - start < ms * 1000000LL;) {
  }
}

__global__ void spin(int ms) { Pause(ms); }
