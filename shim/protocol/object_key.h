// Which release matches which creation.
//
// A release ends the objects whose keys lie in its KeyRange. Where the resource is `counted`, it takes one reference
// from each, and the object ends with its last.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "shim/protocol/traits.h"

namespace culprit::protocol {

struct ObjectKey {
  wire::Resource space;
  uint64_t handle;

  auto operator<=>(const ObjectKey&) const = default;
};

// All that is addressed as memory shares this space: one function frees several kinds, and no two overlap.
inline constexpr wire::Resource kMemorySpace = wire::Resource::kDeviceMemory;

constexpr ObjectKey KeyOf(wire::Resource resource, uint64_t handle) {
  return {TraitsOf(resource).addressed ? kMemorySpace : resource, handle};
}

struct KeyRange {
  ObjectKey begin;
  ObjectKey end;  // not included
};

constexpr KeyRange ReleasedKeys(wire::Resource resource, uint64_t handle, uint64_t bytes) {
  const uint64_t span = TraitsOf(resource).ranged_release ? std::max<uint64_t>(bytes, 1) : 1;
  return {KeyOf(resource, handle), KeyOf(resource, handle + span)};
}

}  // namespace culprit::protocol
