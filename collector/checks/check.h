// What all checks have in common. Each kind of finding has a file of its own.
#pragma once

#include <memory>
#include <vector>

#include "collector/analysis/options.h"
#include "collector/ingest/notes.pb.h"
#include "collector/report/report.h"
#include "collector/state/state.h"
#include "collector/symbols/sites.h"

namespace culprit {

struct Scene {
  const Definitions& definitions;
  const State& state;
  Sites& sites;
  const AnalysisOptions& options;
};

// How the process stands when a report is made.
struct Outcome {
  Ending ending;
  uint32_t status;
  bool complete;
  const pb::Notes& notes;
  std::vector<const Call*> open_calls;
  fs::path gpu_dump;
};

class Check {
 public:
  explicit Check(const Scene& scene) : scene_(scene) {}
  virtual ~Check() = default;
  Check(const Check&) = delete;
  Check& operator=(const Check&) = delete;

  // Called when the state has taken in the call's return.
  virtual void OnExit(const Call& call) = 0;

  // Called when a call that may destroy a context has been entered, while the state still shows that context.
  virtual void BeforeReset() {}
  virtual void OnThreadEnd(uint32_t /*thread*/) {}

  // `report` holds the findings of the checks before this one.
  virtual void Conclude(const Outcome& outcome, Report& report) const = 0;

 protected:
  Scene scene_;
};

std::unique_ptr<Check> CheckAllocationChurn(const Scene& scene);
std::unique_ptr<Check> CheckCaptures(const Scene& scene);
std::unique_ptr<Check> CheckDeviceFaults(const Scene& scene);
std::unique_ptr<Check> CheckFailedCalls(const Scene& scene);
std::unique_ptr<Check> CheckForbiddenSyncs(const Scene& scene);
std::unique_ptr<Check> CheckGrowth(const Scene& scene);
std::unique_ptr<Check> CheckHiddenSyncs(const Scene& scene);
std::unique_ptr<Check> CheckLeaks(const Scene& scene);
std::unique_ptr<Check> CheckOutOfBounds(const Scene& scene);
std::unique_ptr<Check> CheckStreamRaces(const Scene& scene);
std::unique_ptr<Check> CheckUnawaitedDownloads(const Scene& scene);
std::unique_ptr<Check> CheckUseAfterRelease(const Scene& scene);

// Where two kinds describe one call, leaves the more specific one.
void Supersede(std::vector<Finding>& findings);

}  // namespace culprit
