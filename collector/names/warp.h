// Warp's kernels. Such a name is the Python function's, with a hash of its code and the direction. A launch passes its
// bounds, then the function's arguments, and in the backward pass an adjoint for each of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace culprit::warp {

bool IsItsName(std::string_view function);

// "gather", or "gather (backward)". Nothing for any other name.
std::optional<std::string> ReadableName(std::string_view function);

// From a key of pb::Call::arguments to one that counts as the source does. Nothing for the bounds.
std::optional<uint64_t> KeyOf(uint64_t word);

}  // namespace culprit::warp
