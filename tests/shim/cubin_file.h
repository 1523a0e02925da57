#pragma once

#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#include "shim/record/cubin.h"
#include "shim/record/instruction.h"

// An image that the build has made. Empty without nvcc.
inline std::string CubinFile(const std::string& name, unsigned architecture) {
  std::ifstream file(name + "_" + std::to_string(architecture) + ".cubin", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// A kernel's code for sm_90, changed to read another slot in place of the one that has its arguments' address.
inline std::string CodeWithSlot(std::string_view image, const std::string& kernel, uint64_t slot) {
  using namespace culprit::shim;
  constexpr uint64_t kOwnSlot = 0x198;
  constexpr int kOffsetField = 38;
  std::string code;
  const Cubin cubin(image);
  for (const Cubin::Section& section : cubin.sections()) {
    if (section.name == ".text." + kernel) code = section.contents;
  }
  for (size_t at = 0; at < code.size(); at += culprit::protocol::kInstructionBytes) {
    const auto operand = Instruction(code, at, 90).Constant();
    if (!operand || operand->offset / 8 != kOwnSlot / 8) continue;
    const uint64_t changed = ReadAt<uint64_t>(code, at) + ((slot - kOwnSlot) << kOffsetField);
    std::memcpy(code.data() + at, &changed, sizeof changed);
  }
  return code;
}
