// The stand-in CUPTI's activity kinds, which can be switched on and off but make no records.
#include <atomic>
#include <cstdint>

#include "tests/standin/tools_hook.h"

namespace standin {
namespace {

std::atomic<uint64_t> kinds = 0;

uint64_t Bit(CUpti_ActivityKind kind) { return uint64_t{1} << (kind % 64); }

}  // namespace

void DisableActivities() { kinds = 0; }

// NOLINTBEGIN(readability-identifier-naming): the names are CUPTI's
extern "C" {

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (!StartCupti()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  kinds |= Bit(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  kinds &= ~Bit(kind);
  return CUPTI_SUCCESS;
}

// For tests. Like the activity functions of CUPTI 13.2, it takes the subscriber's handle.
CUptiResult cuptiStandinEnabledKinds(CUpti_SubscriberHandle handle, uint64_t* bits) {
  if (!IsSubscriber(handle)) return CUPTI_ERROR_INVALID_PARAMETER;
  *bits = kinds;
  return CUPTI_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace standin
