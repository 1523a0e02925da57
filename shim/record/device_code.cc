#include "shim/record/device_code.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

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

std::string_view StringAt(std::string_view data, uint64_t offset) {
  const std::string_view rest = Slice(data, offset, data.size());
  return rest.substr(0, rest.find('\0'));
}

// NVIDIA publishes no encodings. An opcode is an instruction's low twelve bits. These are what ptxas emits for sm_90,
// sm_100 and sm_120, and tests/shim/device_code_test.cc and tests/process/test_held_causes.py check that it does.
enum class Opcode : uint16_t {
  kPreExit = 0x82d,     // griddepcontrol.launch_dependents
  kBreakpoint = 0x95c,  // trap
};

bool Contains(std::string_view code, Opcode opcode) {
  constexpr size_t kInstructionBytes = 16;
  for (size_t at = 0; at + kInstructionBytes <= code.size(); at += kInstructionBytes) {
    uint16_t start = 0;
    std::memcpy(&start, code.data() + at, sizeof start);
    if ((start & 0xfff) == static_cast<uint16_t>(opcode)) return true;
  }
  return false;
}

// Before sm_70 instructions have another form. Only the older header, with the number in its low byte, can name those.
bool HasKnownOpcodes(std::string_view cubin) {
  const auto header = ReadAt<Elf64_Ehdr>(cubin, 0);
  return header.e_ident[EI_ABIVERSION] >= 8 || (header.e_flags & 0xff) >= 70;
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
    visit(each, StringAt(names, each.sh_name), contents(each));
  }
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

void FindAssertions(std::string_view cubin, DeviceCode& code) {
  std::string_view symbols;
  std::string_view names;
  std::string_view globals;
  size_t globals_index = 0;
  size_t index = 0;
  ForEachSection(cubin, [&](const Elf64_Shdr& /*section*/, std::string_view name, std::string_view contents) {
    if (name == ".symtab") symbols = contents;
    if (name == ".strtab") names = contents;
    if (name == ".nv.global.init") std::tie(globals, globals_index) = std::pair(contents, index);
    ++index;
  });
  uint32_t assert_fail = 0;
  std::vector<std::string_view> strings;
  for (uint32_t number = 0; number < symbols.size() / sizeof(Elf64_Sym); ++number) {
    const auto symbol = ReadAt<Elf64_Sym>(symbols, number * sizeof(Elf64_Sym));
    if (symbol.st_shndx == SHN_UNDEF && StringAt(names, symbol.st_name) == "__assertfail") assert_fail = number;
    if (symbol.st_shndx == globals_index)
      strings.push_back(StringAt(Slice(globals, symbol.st_value, symbol.st_size), 0));
  }
  if (assert_fail == 0) return;
  code.strings = std::move(strings);
  ForEachSection(cubin, [&](const Elf64_Shdr& /*section*/, std::string_view name, std::string_view contents) {
    constexpr std::string_view kInfo = ".nv.info.";
    if (name.starts_with(kInfo) && NeedsSymbol(contents, assert_fail))
      code.asserting_kernels.push_back(name.substr(kInfo.size()));
  });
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

DeviceCode InspectDeviceCode(std::string_view cubin, bool with_causes) {
  DeviceCode result;
  const bool known_opcodes = HasKnownOpcodes(cubin);
  ForEachSection(cubin, [&](const Elf64_Shdr& /*section*/, std::string_view name, std::string_view contents) {
    constexpr std::string_view kText = ".text.";
    if (name.starts_with(kText)) {
      const std::string_view function = name.substr(kText.size());
      result.functions.push_back({function, contents.size()});
      if (Contains(contents, Opcode::kPreExit)) result.triggering_kernels.push_back(function);
      if (with_causes && (!known_opcodes || Contains(contents, Opcode::kBreakpoint)))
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
  });
  if (with_causes) FindAssertions(cubin, result);
  return result;
}

}  // namespace culprit::shim
