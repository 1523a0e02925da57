#include "shim/record/cubin.h"

#include <algorithm>

namespace culprit::shim {
namespace {

// A function's .nv.info section is a list of attributes. The one that cuobjdump calls EIATTR_EXTERNS has the symbols
// that the driver must supply. tests/process/test_held_causes.py checks the layout.
template <typename Test>
bool AnyExtern(std::string_view attributes, Test test) {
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
    for (size_t entry = 0; head.attribute == kExterns && entry < head.value; entry += sizeof(uint32_t)) {
      if (test(ReadAt<uint32_t>(attributes, at + sizeof head + entry))) return true;
    }
    at += head.value;
  }
  return false;
}

}  // namespace

Cubin::Cubin(std::string_view image) : header_(ReadAt<Elf64_Ehdr>(image, 0)) {
  if (!image.starts_with(ELFMAG)) return;
  const auto section = [&](uint64_t index) {
    return ReadAt<Elf64_Shdr>(image, header_.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) { return Slice(image, of.sh_offset, of.sh_size); };
  const std::string_view names = contents(section(header_.e_shstrndx));
  sections_.reserve(header_.e_shnum);
  for (uint64_t index = 0; index < header_.e_shnum; ++index) {
    const Elf64_Shdr each = section(index);
    sections_.push_back({each, StringAt(names, each.sh_name), contents(each)});
    if (sections_.back().name == ".symtab") symbols_ = contents(each);
    if (sections_.back().name == ".strtab") symbol_names_ = contents(each);
  }
}

Cubin::Symbol Cubin::SymbolAt(uint64_t index) const {
  const auto entry = ReadAt<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
  return {entry, StringAt(symbol_names_, entry.st_name), SectionAt(entry.st_shndx)};
}

std::vector<std::string_view> Cubin::FunctionsThatNeed(std::initializer_list<std::string_view> names) const {
  constexpr std::string_view kInfo = ".nv.info.";
  const auto named = [&](uint32_t symbol) { return std::ranges::count(names, SymbolAt(symbol).name) != 0; };
  std::vector<std::string_view> functions;
  for (const auto& [header, name, contents] : sections_) {
    if (name.starts_with(kInfo) && AnyExtern(contents, named)) functions.push_back(name.substr(kInfo.size()));
  }
  return functions;
}

unsigned Cubin::Architecture() const { return header_.e_flags >> (header_.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff; }

}  // namespace culprit::shim
