// The access that faulted, in words. Each is empty where the driver's report adds nothing.
#pragma once

#include <string>
#include <string_view>

#include "viewer/wording/draft.h"

namespace culprit {

// Advice that an error code or a released argument can call for, too.
inline constexpr std::string_view kAlignmentAdvice =
    "an access must be aligned to its own size, so check casts and byte offsets";
inline constexpr std::string_view kArgumentsAdvice =
    "check the arguments' number, order and sizes against the kernel's";
inline constexpr std::string_view kLifetimeAdvice =
    "keep the memory until all work and all graphs that use it are done";
inline constexpr std::string_view kStackAdvice =
    "limit the recursion, or raise cudaLimitStackSize with cudaDeviceSetLimit";

// "wrote just past the end of a buffer"
std::string AccessDeed(const fact::BadAccess& access);

// "the buffer is argument 1: 66 MiB of device memory, allocated at solver.cu:18". `whose` is empty for a sole suspect.
std::string AccessEvidence(const fact::BadAccess& access, const std::string& whose, Draft& draft);

// What else leads to a page that no buffer explains.
std::string_view EdgeEvidence(const fact::BadAccess& access);

// The other explanation of an address: a pointer that no argument shows.
std::string HiddenPointerEvidence(const fact::BadAccess& access, Draft& draft);

std::string AccessAdvice(const fact::BadAccess& access);

}  // namespace culprit
