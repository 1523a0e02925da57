#include "shim/tracer/cupti_status.h"

#include <atomic>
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

}  // namespace

void SetCuptiStatus(CuptiState state, std::string detail) {
  status = new Status{state, std::move(detail)};
  if (Tracer* tracer = RunningTracer()) WriteCuptiStatus(tracer->definitions);
}

bool CuptiIsLive() {
  const Status* now = status;
  return now != nullptr &&
         (now->state == CuptiState::kLive || now->state == CuptiState::kLate || now->state == CuptiState::kOld);
}

bool CuptiSeesAll() {
  const Status* now = status;
  return now != nullptr && now->state == CuptiState::kLive;
}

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
