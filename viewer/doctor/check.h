// One line of `culprit doctor`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace culprit::doctor {

enum class Grade : uint8_t { kOk, kUntested, kWarning, kProblem };

struct Check {
  std::string name;
  Grade grade = Grade::kOk;
  std::string fact;
  std::string cure;
};

// What can be told without starting CUDA.
std::vector<Check> CheckMachine();

// Runs the workload traced, with this CUPTI unless that is empty, and then untraced. The process must have one thread.
std::vector<Check> CheckCuda(const std::string& cupti);

}  // namespace culprit::doctor
