#include "collector/names/warp.h"

#include "shim/protocol/argument_key.h"

namespace culprit::warp {
namespace {

constexpr std::string_view kDirection = "_cuda_kernel_";

// Warp's option strip_hash leaves it out.
std::string_view WithoutHash(std::string_view name) {
  constexpr size_t kHashLength = 8;
  const size_t joint = name.find_last_not_of("0123456789abcdef");
  const bool hashed = joint != std::string_view::npos && name[joint] == '_' && joint + 1 + kHashLength == name.size();
  return hashed ? name.substr(0, joint) : name;
}

}  // namespace

bool IsItsName(std::string_view function) {
  return function.ends_with("_cuda_kernel_forward") || function.ends_with("_cuda_kernel_backward");
}

std::optional<std::string> ReadableName(std::string_view function) {
  if (!IsItsName(function)) return std::nullopt;
  const std::string name(WithoutHash(function.substr(0, function.rfind(kDirection))));
  return function.ends_with("backward") ? name + " (backward)" : name;
}

std::optional<uint64_t> KeyOf(uint64_t word) {
  if (protocol::ArgumentIndex(word) == 0) return std::nullopt;
  return word - protocol::KeyOfArgument(1);
}

}  // namespace culprit::warp
