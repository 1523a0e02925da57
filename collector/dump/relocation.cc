#include <gelf.h>

#include <cstring>
#include <memory>

#include "collector/dump/cubin.h"

namespace culprit {
namespace {

constexpr uint32_t kAbsolute64 = 2;  // R_CUDA_64, as cuobjdump -elf names it

// Each function has a section of its own, which gets 4 GiB of addresses.
uint64_t AddressOf(const GElf_Sym& symbol) { return (uint64_t{symbol.st_shndx} << 32) + symbol.st_value; }

// Writes into a copy, since libelf may or may not have read the original in place.
class Patches {
 public:
  explicit Patches(std::string image) : image_(std::move(image)) {}

  [[nodiscard]] uint64_t Get(const GElf_Shdr& section, uint64_t offset) const {
    uint64_t value = 0;
    if (Fits(section, offset)) std::memcpy(&value, &image_[section.sh_offset + offset], sizeof value);
    return value;
  }
  void Set(const GElf_Shdr& section, uint64_t offset, uint64_t value) {
    if (Fits(section, offset)) std::memcpy(&image_[section.sh_offset + offset], &value, sizeof value);
  }
  std::string Take() { return std::move(image_); }

 private:
  [[nodiscard]] bool Fits(const GElf_Shdr& section, uint64_t offset) const {
    const uint64_t room = image_.size() - std::min<uint64_t>(image_.size(), section.sh_offset);
    return section.sh_type != SHT_NOBITS && offset < room &&
           offset + sizeof(uint64_t) <= std::min(room, section.sh_size);
  }

  std::string image_;
};

void PlaceFunctions(Elf_Scn* table, const GElf_Shdr& header, Patches& patches) {
  Elf_Data* symbols = elf_getdata(table, nullptr);
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
      patches.Set(header, i * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_value), AddressOf(symbol));
  }
}

void Apply(Elf* elf, Elf_Scn* table, const GElf_Shdr& header, Patches& patches) {
  GElf_Shdr target{};
  if (gelf_getshdr(elf_getscn(elf, header.sh_info), &target) == nullptr) return;
  Elf_Data* symbols = elf_getdata(elf_getscn(elf, header.sh_link), nullptr);
  Elf_Data* entries = elf_getdata(table, nullptr);
  for (int i = 0;; ++i) {
    GElf_Rela entry{};
    if (GElf_Rel plain{}; header.sh_type == SHT_REL && gelf_getrel(entries, i, &plain) != nullptr) {
      entry = {plain.r_offset, plain.r_info, static_cast<int64_t>(patches.Get(target, plain.r_offset))};
    } else if (header.sh_type == SHT_REL || gelf_getrela(entries, i, &entry) == nullptr) {
      return;
    }
    GElf_Sym symbol{};
    if (GELF_R_TYPE(entry.r_info) == kAbsolute64 &&
        gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol) != nullptr) {
      patches.Set(target, entry.r_offset, AddressOf(symbol) + static_cast<uint64_t>(entry.r_addend));
    }
  }
}

}  // namespace

std::string Relocated(std::string image) {
  elf_version(EV_CURRENT);
  Patches patches(image);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(image.data(), image.size()), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type == SHT_SYMTAB) PlaceFunctions(section, header, patches);
    if (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) Apply(elf.get(), section, header, patches);
  }
  return patches.Take();
}

}  // namespace culprit
