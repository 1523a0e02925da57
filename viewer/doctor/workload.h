// The self-test's program: a little GPU work with two planted mistakes, a free that waits and a leaked stream.
#pragma once

#include <string>

namespace culprit::doctor {

struct WorkloadResult {
  std::string load_error;  // why the driver's library could not be loaded
  int driver_version = 0;
  int gpus = 0;
  std::string gpu;          // the one that was used
  std::string failed_call;  // empty if none did
  int error = 0;
  std::string error_name;

  [[nodiscard]] bool Succeeded() const { return load_error.empty() && failed_call.empty(); }
};

// Needs only the driver.
WorkloadResult RunWorkload();

// The workload as a process of its own, which answers with its exit status.
inline constexpr int kWorkloadFailed = 1;
inline constexpr int kWorkloadNotTraced = 2;
int WorkloadMain();

}  // namespace culprit::doctor
