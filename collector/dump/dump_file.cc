#include "collector/dump/dump_file.h"

#include <gelf.h>

#include <memory>

namespace culprit::dump {
namespace {

constexpr uint64_t kMaxSectionBytes = uint64_t{1} << 30;

constexpr std::array kTables = {Table::kCubin,  Table::kCallers, Table::kSms,     Table::kGrids,
                                Table::kBlocks, Table::kWarps,   Table::kThreads, Table::kParameters};

}  // namespace

File::File(const fs::path& path) : file_(path) {
  if (!file_) return;
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file_.get(), ELF_C_READ, nullptr), elf_end);
  GElf_Ehdr identity{};
  if (gelf_getehdr(elf.get(), &identity) == nullptr || identity.e_type != ET_CORE || identity.e_machine != EM_CUDA) {
    return;
  }
  uint64_t room = file_.size();  // sections that overlap must not multiply the work
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) break;
    const auto* table = std::ranges::find_if(
        kTables, [&](Table known) { return header.sh_type == SHT_LOUSER + static_cast<uint32_t>(known); });
    if (table == kTables.end() || header.sh_size > std::min(room, kMaxSectionBytes) ||
        header.sh_offset > file_.size() - header.sh_size) {
      continue;
    }
    room -= header.sh_size;
    sections_[static_cast<uint32_t>(elf_ndxscn(section))] = {
        *table, header.sh_offset, header.sh_size, header.sh_entsize, {header.sh_link, header.sh_info}};
  }
}

std::vector<uint32_t> File::Find(Table table, std::optional<Place> parent) const {
  std::vector<uint32_t> numbers;
  for (const auto& [number, section] : sections_) {
    if (section.table == table && (!parent || section.parent == *parent)) numbers.push_back(number);
  }
  return numbers;
}

std::string File::Bytes(uint32_t section) const {
  const auto found = sections_.find(section);
  if (found == sections_.end()) return {};
  std::string bytes(found->second.size, '\0');
  bytes.resize(file_.ReadAt(found->second.offset, bytes.data(), bytes.size()));
  return bytes;
}

Place File::ParentOf(uint32_t section) const {
  const auto found = sections_.find(section);
  return found != sections_.end() ? found->second.parent : Place();
}

}  // namespace culprit::dump
