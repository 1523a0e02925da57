// The folder that holds a run's trace, and the label by which the run's processes recognise it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shim/protocol/run.h"

namespace culprit::protocol {

// Creates or joins the run's folder, taking NAME-2, NAME-3, ... where another run has the name. On failure the result
// is empty and errno says why.
std::string ClaimFolder(const Run& run);

// Takes back what ClaimFolder noted of this rank, for a folder that is to be removed unused.
void WithdrawRank(const std::string& folder, const Run& run);

struct TraceLabel {
  uint32_t version = 0;
  std::string run_id;
};
std::optional<TraceLabel> ReadTraceLabel(const std::string& folder);

}  // namespace culprit::protocol
