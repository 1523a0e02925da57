#include "shim/record/cubin.h"

#include <algorithm>

namespace culprit::shim {
namespace {

constexpr std::string_view kInfoPrefix = ".nv.info.";

// By the names that cuobjdump gives them, with EIATTR_ in front.
enum class Attribute : uint8_t {
  kError = 0,
  kParamCbank = 10,    // a symbol, and then Cubin::Parameters
  kExterns = 15,       // the symbols that the driver must supply
  kCrsStackSize = 30,  // all ones where the compiler warns that it cannot determine a kernel's stack size
};

// A function's .nv.info section is a list of attributes. tests/process/test_held_causes.py checks the layout.
std::string_view ValueOf(Attribute wanted, std::string_view attributes) {
  struct Head {
    uint8_t format;
    Attribute attribute;
    uint16_t value;  // in the sized format, the bytes that follow
  };
  constexpr uint8_t kSized = 4;
  for (size_t at = 0; at < attributes.size(); at += sizeof(Head)) {
    const auto head = ReadAt<Head>(attributes, at);
    if (head.format != kSized) continue;
    if (head.attribute == wanted) return Slice(attributes, at + sizeof head, head.value);
    at += head.value;
  }
  return {};
}

template <typename Fits>
std::vector<std::string_view> FunctionsWith(const std::vector<Cubin::Section>& sections, Attribute attribute,
                                            Fits fits) {
  std::vector<std::string_view> functions;
  for (const auto& [header, name, contents] : sections) {
    if (name.starts_with(kInfoPrefix) && fits(ValueOf(attribute, contents)))
      functions.push_back(name.substr(kInfoPrefix.size()));
  }
  return functions;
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
  return FunctionsThatNeed([&](std::string_view name) { return std::ranges::count(names, name) != 0; });
}

std::vector<std::string_view> Cubin::FunctionsThatNeed(const std::function<bool(std::string_view)>& is_sought) const {
  const auto any_named = [&](std::string_view symbols) {
    for (size_t at = 0; at < symbols.size(); at += sizeof(uint32_t)) {
      if (is_sought(SymbolAt(ReadAt<uint32_t>(symbols, at)).name)) return true;
    }
    return false;
  };
  return FunctionsWith(sections_, Attribute::kExterns, any_named);
}

std::vector<std::string_view> Cubin::KernelsWithUnboundedStack() const {
  return FunctionsWith(sections_, Attribute::kCrsStackSize,
                       [](std::string_view bytes) { return ReadAt<uint32_t>(bytes, 0) == UINT32_MAX; });
}

std::map<std::string_view, Cubin::Parameters> Cubin::ParametersByKernel() const {
  std::map<std::string_view, Parameters> all;
  for (const auto& [header, name, contents] : sections_) {
    if (name.starts_with(kInfoPrefix)) {
      all[name.substr(kInfoPrefix.size())] =
          ReadAt<Parameters>(ValueOf(Attribute::kParamCbank, contents), sizeof(uint32_t));
    }
  }
  return all;
}

unsigned Cubin::Architecture() const { return header_.e_flags >> (header_.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff; }

}  // namespace culprit::shim
