// All that is known of one device fault, and the one pass that narrows its suspects with that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collector/dump/gpu_dump.h"
#include "collector/evidence/driver_report.h"
#include "collector/evidence/suspects.h"

namespace culprit {

struct FaultEvidence {
  std::optional<uint32_t> device;  // none if it may have been any
  uint64_t time = UINT64_MAX;      // when it was first reported; later work is innocent
  std::optional<Work> report;      // the call that did so; none if only the driver's report or a dump tells of it
  std::optional<pb::Sample> sample;
  std::string assertion;  // as the driver printed it
  std::optional<pb::FaultReport> driver;
  std::optional<DumpedFault> dump;

  // Whether the GPU stopped at the fault. A warp that is still alive halts it; one that has gone lets its kernel
  // finish, and later ones too.
  [[nodiscard]] bool Halted() const { return report || driver || (dump && dump->grid_shape); }

  // Whether the driver's report shows that a kernel's code did it, and not which or where.
  [[nodiscard]] bool OnlyCauseKnown() const {
    return driver && HasOnlyCause(*driver) && ReadAccess(*driver).cause() != fact::BadAccess::OTHER;
  }

  // Whether the faulting instruction lies in a device function that has code of its own.
  [[nodiscard]] bool InCallee() const { return driver && driver->has_function(); }

  // A kernel that ends right after a bad arrival seems to finish, even to a sync. No kernel behind it does.
  [[nodiscard]] bool MaySeemFinished() const {
    return driver && ReadAccess(*driver).cause() == fact::BadAccess::BAD_ARRIVAL;
  }

  // Where the driver's report is missing.
  [[nodiscard]] bool MayBeBadAddress() const {
    if (!report) return dump && dump->exception == DumpedFault::kIllegalAddress;
    return report->result == protocol::kIllegalAddress || report->result == protocol::kLaunchFailure;
  }

  // What the work did, as an error code.
  [[nodiscard]] uint32_t code() const { return !assertion.empty() ? protocol::kAssert : report ? report->result : 0; }
};

struct FaultSuspects : Suspects {
  std::vector<fact::Fault::Proof> proofs;
  std::vector<fact::Fault::Doubt> doubts;
  std::optional<Nearness> access;  // of the driver's report, whoever made it
  Nearness unclaimed;              // what a pointer that was loaded from memory may have led to
  bool forgotten_memory = false;   // what some were given may no longer be known
  bool dumped_transfer = false;    // the dump's kernel is the driver's own, and ran a copy or a memset
  std::optional<Work> neighbour;   // of an assertion in installed code: what may have damaged its input

  [[nodiscard]] uint64_t Count(bool Suspect::*mark) const {
    return static_cast<uint64_t>(std::ranges::count_if(list, mark));
  }
};

// The work that can have been running. It must be asked for while the state still shows the moment of the fault.
FaultSuspects GatherSuspects(const ProcessModel& model, const FaultEvidence& evidence);

// Only proof removes a suspect. Those that remain are ranked.
void Narrow(const ProcessModel& model, const FaultEvidence& evidence, FaultSuspects& suspects);

// Errors for which the work that was running cannot be to blame.
bool BlamesHardware(uint32_t code);
bool ComesFromOutside(uint32_t code);

}  // namespace culprit
