#include "shim/tracer/cupti_status.h"

#include <atomic>
#include <concepts>
#include <utility>

#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

using wire::CuptiState;

struct Status {
  CuptiState state;
  std::string detail;
};

std::atomic<const Status*> status = nullptr;

bool StateIs(std::same_as<CuptiState> auto... states) {
  const Status* now = status;
  return now != nullptr && ((now->state == states) || ...);
}

}  // namespace

void SetCuptiStatus(CuptiState state, std::string detail) {
  status = new Status{state, std::move(detail)};
  if (Tracer* tracer = RunningTracer()) WriteCuptiStatus(tracer->definitions);
}

bool CuptiIsLive() { return StateIs(CuptiState::kLive, CuptiState::kLate, CuptiState::kOld); }
bool CuptiSeesAll() { return StateIs(CuptiState::kLive); }

void WriteCuptiStatus(Definitions& definitions) {
  const Status* now = status;
  const Status other{CuptiState::kTaken, OtherInjection()};
  if (now == nullptr && other.detail.empty()) return;
  const Status& shown = now != nullptr ? *now : other;
  definitions.Write(wire::Record::kSources, shown.detail.size(), [&](Encoder& out) {
    out.Number(wire::Sources::kCupti, shown.state);
    out.Text(wire::Sources::kCuptiDetail, shown.detail);
  });
}

}  // namespace culprit::shim
