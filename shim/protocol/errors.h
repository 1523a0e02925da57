// The error codes that culprit treats specially. The runtime and the driver give them the same numbers.
#pragma once

#include <cstdint>

namespace culprit::protocol {

enum ErrorCode : uint32_t {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kUnloading = 4,
  kEccUncorrectable = 214,
  kNvlinkUncorrectable = 220,
  kContained = 226,
  kInvalidHandle = 400,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchTimeout = 702,
  kContextDestroyed = 709,
  kAssert = 710,
  kHardwareStackError = 714,
  kMisalignedAddress = 716,
  kLaunchFailure = 719,
  kTensorMemoryLeak = 721,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kCaptureWrongThread = 908,
};

// Whether the error means that GPU work has killed the context.
constexpr bool IsSticky(uint32_t code) {
  return code == kEccUncorrectable || code == kNvlinkUncorrectable || code == kContained || code == kIllegalAddress ||
         code == kLaunchTimeout || code == kAssert || (code >= kHardwareStackError && code <= kLaunchFailure) ||
         code == kTensorMemoryLeak;
}

constexpr bool IsFailure(uint32_t code) { return code != 0 && code != kNotReady; }

}  // namespace culprit::protocol
