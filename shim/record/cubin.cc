#include "shim/record/cubin.h"

namespace culprit::shim {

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

unsigned Cubin::Architecture() const { return header_.e_flags >> (header_.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff; }

}  // namespace culprit::shim
