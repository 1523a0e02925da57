// What all checks have in common. Each has a file of its own, and a row in report/kinds.h.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "collector/checks/options.h"
#include "collector/dump/gpu_dump.h"
#include "collector/evidence/blame.h"
#include "collector/ingest/notes.pb.h"

namespace culprit {

// Why a process could not go on. Where several apply, the later one here explains the others.
enum class EndCause : uint8_t { kNone, kFailedCall, kBrokenCapture, kCrashInCall, kDeviceFault };

// How the process stands when a report is made.
struct Outcome {
  Ending ending;
  uint32_t status;
  bool complete;  // no record is missing
  const pb::Notes& notes;
  std::vector<const Call*> open_calls;
  std::optional<DumpedFault> dump;
  CallRef last_call;  // that has a stack; without an API if there was none
  uint64_t silent_ns = 0;
  EndCause ended_by = EndCause::kNone;  // the strongest of the checks' answers to ExplainEnd
};

class Check {
 public:
  Check(const ProcessModel& model, const AnalysisOptions& options) : model_(model), options_(options) {}
  virtual ~Check() = default;
  Check(const Check&) = delete;
  Check& operator=(const Check&) = delete;

  // Called when the state has taken in the call's return.
  virtual void OnExit(const Call& /*call*/) {}

  // Called when the state has taken in a pool's event, or a call that ended blocks; `event` is then null.
  virtual void OnBlocks(const BlockEvent* /*event*/) {}
  virtual void OnChangedSource(const Work& /*upload*/) {}

  // Called when a call that may destroy a context has been entered, while the state still shows that context.
  virtual void BeforeReset() {}
  virtual void OnThreadEnd(uint32_t /*thread*/) {}

  // What this check saw that can have ended the process. All are asked before any concludes.
  [[nodiscard]] virtual EndCause ExplainEnd(const Outcome& /*outcome*/) const { return EndCause::kNone; }

  // Adds to the report of one process, and reads nothing that other checks have put there.
  virtual void Conclude(const Outcome& outcome, Report& report) const = 0;

 protected:
  ProcessModel model_;
  const AnalysisOptions& options_;
};

using MakeCheck = std::unique_ptr<Check>(const ProcessModel& model, const AnalysisOptions& options);

#define CULPRIT_ROW(enumerator, name, worst, check, meaning) MakeCheck check;
CULPRIT_KINDS(CULPRIT_ROW)  // NOLINT(readability-redundant-declaration): a check may find several kinds
#undef CULPRIT_ROW

}  // namespace culprit
