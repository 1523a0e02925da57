#include "shim/record/device_code.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "shim/protocol/gpu_launches.h"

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

// Calls `visit` with each section's header, name and contents.
template <typename Visit>
void ForEachSection(std::string_view cubin, Visit visit) {
  if (!cubin.starts_with(ELFMAG)) return;
  const auto header = ReadAt<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](uint64_t index) {
    return ReadAt<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) { return Slice(cubin, of.sh_offset, of.sh_size); };
  const std::string_view names = contents(section(header.e_shstrndx));
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr each = section(index);
    const std::string_view name = Slice(names, each.sh_name, names.size());
    visit(each, name.substr(0, name.find('\0')), contents(each));
  }
}

}  // namespace

std::string KeepOnlyLines(std::string_view cubin) {
  constexpr std::array<std::string_view, 7> kKept = {".shstrtab",  ".strtab",          ".symtab",        ".debug_line",
                                                     ".debug_str", ".rela.debug_line", ".rel.debug_line"};
  auto header = ReadAt<Elf64_Ehdr>(cubin, 0);
  std::string image(sizeof header, '\0');
  std::vector<Elf64_Shdr> sections;
  ForEachSection(cubin, [&](Elf64_Shdr section, std::string_view name, std::string_view contents) {
    if (std::ranges::count(kKept, name) != 0) {
      section.sh_offset = image.size();
      image += contents;
      image.resize((image.size() + 7) / 8 * 8);
    } else if (section.sh_type != SHT_NULL) {
      section.sh_type = SHT_NOBITS;
      section.sh_offset = 0;
    }
    sections.push_back(section);
  });
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = image.size();
  std::memcpy(image.data(), &header, sizeof header);
  return image.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));
}

DeviceCode InspectDeviceCode(std::string_view cubin) {
  DeviceCode result;
  ForEachSection(cubin, [&](const Elf64_Shdr& /*section*/, std::string_view name, std::string_view contents) {
    constexpr std::string_view kText = ".text.";
    if (name.starts_with(kText)) {
      result.functions.push_back({name.substr(kText.size()), contents.size()});
      if (Triggers(contents)) result.triggering_kernels.push_back(result.functions.back().name);
    }
    if (name.starts_with(".nv.constant0.")) ++result.kernels;  // it holds the parameters
    if (name == ".debug_line") result.has_lines = true;
    if (name == ".strtab" && protocol::NamesGpuLaunch(contents)) result.launches_kernels = true;
    if (name == ".note.nv.tkinfo") {
      constexpr std::string_view kRelease = "release ";
      if (const size_t at = contents.find(kRelease); at != std::string_view::npos) {
        result.toolkit_version = contents.substr(at + kRelease.size(), 8);
        result.toolkit_version = result.toolkit_version.substr(0, result.toolkit_version.find(','));
      }
    }
  });
  return result;
}

}  // namespace culprit::shim
