#include "shim/record/device_code.h"

#include <elf.h>

#include <cstdint>
#include <cstring>

namespace culprit::shim {
namespace {

std::string_view Slice(std::string_view data, uint64_t offset, uint64_t size) {
  return offset <= data.size() ? data.substr(offset, size) : std::string_view();
}

template <typename Value>
Value ReadAt(std::string_view data, uint64_t offset) {
  Value value{};
  const std::string_view bytes = Slice(data, offset, sizeof value);
  if (bytes.size() == sizeof value) std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

// griddepcontrol.launch_dependents becomes PREEXIT. NVIDIA publishes no encodings: the opcode, an instruction's low
// twelve bits, is what ptxas emits for sm_90, sm_100 and sm_120, and tests/shim/device_code_test.cc checks that it
// does.
bool Triggers(std::string_view code) {
  constexpr size_t kInstructionBytes = 16;
  constexpr uint16_t kPreExit = 0x82d;
  for (size_t at = 0; at + kInstructionBytes <= code.size(); at += kInstructionBytes) {
    uint16_t opcode = 0;
    std::memcpy(&opcode, code.data() + at, sizeof opcode);
    if ((opcode & 0xfff) == kPreExit) return true;
  }
  return false;
}

}  // namespace

DeviceCode InspectDeviceCode(std::string_view cubin) {
  DeviceCode result;
  if (!cubin.starts_with(ELFMAG)) return result;
  const auto header = ReadAt<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](uint64_t index) {
    return ReadAt<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) { return Slice(cubin, of.sh_offset, of.sh_size); };
  const std::string_view names = contents(section(header.e_shstrndx));
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr each = section(index);
    std::string_view name = Slice(names, each.sh_name, names.size());
    name = name.substr(0, name.find('\0'));
    constexpr std::string_view kText = ".text.";
    if (name.starts_with(kText) && Triggers(contents(each)))
      result.triggering_kernels.push_back(name.substr(kText.size()));
    if (name == ".note.nv.tkinfo") {
      constexpr std::string_view kRelease = "release ";
      const std::string_view note = contents(each);
      if (const size_t at = note.find(kRelease); at != std::string_view::npos) {
        result.toolkit_version = note.substr(at + kRelease.size(), 8);
        result.toolkit_version = result.toolkit_version.substr(0, result.toolkit_version.find(','));
      }
    }
  }
  return result;
}

}  // namespace culprit::shim
