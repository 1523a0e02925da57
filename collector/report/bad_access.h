// What both the ranking and the wording ask of a faulting access.
#pragma once

#include "collector/report/facts.pb.h"

namespace culprit {

inline bool IsThroughNull(const fact::BadAccess& access) {
  return access.place() == fact::BadAccess::NULL_PAGE || access.place() == fact::BadAccess::BEYOND_NULL;
}

inline bool IsWrapped(fact::BadAccess::Place place) {
  return place == fact::BadAccess::WRAPPED_BELOW || place == fact::BadAccess::WRAPPED_ABOVE;
}

}  // namespace culprit
