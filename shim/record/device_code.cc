#include "shim/record/device_code.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "shim/protocol/addresses.h"
#include "shim/protocol/gpu_launches.h"
#include "shim/record/instruction.h"

namespace culprit::shim {
namespace {

// In the form that an instruction without sources has.
bool Contains(std::string_view code, Operation operation) {
  for (size_t at = 0; at < code.size(); at += protocol::kInstructionBytes) {
    const Instruction instruction(code, at);
    if (instruction.operation() == operation && instruction.form() == Instruction::Form::kIR) return true;
  }
  return false;
}

// A function's .nv.info section is a list of attributes. The one that cuobjdump calls EIATTR_EXTERNS has the symbols
// that the driver must supply, for a kernel those of its callees too. tests/process/test_held_causes.py checks the
// layout.
bool NeedsSymbol(std::string_view attributes, uint32_t symbol) {
  struct Head {
    uint8_t format;
    uint8_t attribute;
    uint16_t value;  // in the sized format, the bytes that follow
  };
  constexpr uint8_t kSized = 4;
  constexpr uint8_t kExterns = 15;
  for (size_t at = 0; at < attributes.size(); at += sizeof(Head)) {
    const auto head = ReadAt<Head>(attributes, at);
    if (head.format != kSized) continue;
    for (size_t entry = 0; head.attribute == kExterns && entry < head.value; entry += sizeof symbol) {
      if (ReadAt<uint32_t>(attributes, at + sizeof head + entry) == symbol) return true;
    }
    at += head.value;
  }
  return false;
}

void FindAssertions(const Cubin& cubin, DeviceCode& code) {
  uint32_t assert_fail = 0;
  std::vector<std::string_view> strings;
  for (uint32_t number = 0; number < cubin.SymbolCount(); ++number) {
    const Cubin::Symbol symbol = cubin.SymbolAt(number);
    if (symbol.entry.st_shndx == SHN_UNDEF && symbol.name == "__assertfail") assert_fail = number;
    if (symbol.section.name == Cubin::kInitializedData) strings.push_back(StringAt(symbol.Contents(), 0));
  }
  if (assert_fail == 0) return;
  code.strings = std::move(strings);
  for (const auto& [header, name, contents] : cubin.sections()) {
    constexpr std::string_view kInfo = ".nv.info.";
    if (name.starts_with(kInfo) && NeedsSymbol(contents, assert_fail))
      code.asserting_kernels.push_back(name.substr(kInfo.size()));
  }
}

}  // namespace

std::string KeepOnlyLines(const Cubin& cubin) {
  constexpr std::array<std::string_view, 7> kKept = {".shstrtab",  ".strtab",          ".symtab",        ".debug_line",
                                                     ".debug_str", ".rela.debug_line", ".rel.debug_line"};
  Elf64_Ehdr header = cubin.header();
  std::string image(sizeof header, '\0');
  std::vector<Elf64_Shdr> sections;
  for (auto [section, name, contents] : cubin.sections()) {
    if (std::ranges::count(kKept, name) != 0) {
      section.sh_offset = image.size();
      image += contents;
      image.resize((image.size() + 7) / 8 * 8);
    } else if (section.sh_type != SHT_NULL) {
      section.sh_type = SHT_NOBITS;
      section.sh_offset = 0;
    }
    sections.push_back(section);
  }
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = image.size();
  std::memcpy(image.data(), &header, sizeof header);
  return image.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));
}

DeviceCode InspectDeviceCode(const Cubin& cubin, bool with_causes) {
  DeviceCode result;
  const bool known_opcodes = cubin.HasKnownInstructions();
  for (const auto& [header, name, contents] : cubin.sections()) {
    if (name.starts_with(Cubin::kCodePrefix)) {
      const std::string_view function = name.substr(Cubin::kCodePrefix.size());
      result.functions.push_back({function, contents.size()});
      if (Contains(contents, Operation::kPreExit)) result.triggering_kernels.push_back(function);
      if (with_causes && (!known_opcodes || Contains(contents, Operation::kBpt)))
        result.trapping_functions.push_back(function);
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
  }
  if (with_causes) FindAssertions(cubin, result);
  return result;
}

}  // namespace culprit::shim
