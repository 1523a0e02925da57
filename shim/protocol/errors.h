// The error codes that culprit treats specially. The runtime and the driver give them the same numbers.
#pragma once

#include <cstdint>

namespace culprit::protocol {

enum ErrorCode : uint32_t {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInitializationError = 3,
  kUnloading = 4,
  kInvalidConfiguration = 9,
  kStubLibrary = 34,
  kInsufficientDriver = 35,
  kDevicesUnavailable = 46,
  kInvalidDeviceFunction = 98,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidContext = 201,
  kNoKernelImage = 209,
  kEccUncorrectable = 214,
  kPeerAccessUnsupported = 217,
  kNvlinkUncorrectable = 220,
  kUnsupportedPtx = 222,
  kContained = 226,
  kInvalidHandle = 400,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchOutOfResources = 701,
  kLaunchTimeout = 702,
  kPeerAccessAlreadyEnabled = 704,
  kPeerAccessNotEnabled = 705,
  kAssert = 710,
  kAlreadyRegistered = 712,
  kHardwareStackError = 714,
  kIllegalInstruction = 715,
  kMisalignedAddress = 716,
  kInvalidAddressSpace = 717,
  kInvalidPc = 718,
  kLaunchFailure = 719,
  kCooperativeLaunchTooLarge = 720,
  kTensorMemoryLeak = 721,
  kNotPermitted = 800,
  kSystemNotReady = 802,
  kDriverMismatch = 803,
  kCompatibilityNotSupported = 804,
  kMpsClientTerminated = 810,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kCaptureWrongThread = 908,
  kExternalDevice = 911,
  kUnknown = 999,
};

// Whether the error means that the context is dead, as a rule because GPU work has killed it.
constexpr bool IsSticky(uint32_t code) {
  return code == kEccUncorrectable || code == kNvlinkUncorrectable || code == kContained || code == kIllegalAddress ||
         code == kLaunchTimeout || code == kAssert || (code >= kHardwareStackError && code <= kLaunchFailure) ||
         code == kTensorMemoryLeak || code == kMpsClientTerminated || code == kExternalDevice;
}

constexpr bool IsCaptureError(uint32_t code) { return code >= kCaptureUnsupported && code <= kCaptureWrongThread; }

// Whether the error means that CUDA cannot start, so that every later call fails alike.
constexpr bool IsStartUpError(uint32_t code) {
  return code == kInitializationError || code == kStubLibrary || code == kInsufficientDriver || code == kNoDevice ||
         code == kDevicesUnavailable || (code >= kSystemNotReady && code <= kCompatibilityNotSupported);
}

constexpr bool IsFailure(uint32_t code) { return code != 0 && code != kNotReady; }

}  // namespace culprit::protocol
