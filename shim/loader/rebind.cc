#include "shim/loader/rebind.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>
#include <utility>

#include "shim/loader/objects.h"

namespace culprit::shim {
namespace {

// The pages of the object at `bias` that the loader made read-only after relocating them.
std::span<char> ReadOnlyAfterRelocation(uint64_t bias) {
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  std::span<char> found;
  ForEachObject([&](const dl_phdr_info& object) {
    for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      if (object.dlpi_addr != bias || segment.p_type != PT_GNU_RELRO) continue;
      const uint64_t start = bias + segment.p_vaddr;
      found = {reinterpret_cast<char*>(start / page * page),
               (start + segment.p_memsz) / page * page - start / page * page};
    }
    return true;
  });
  return found;
}

}  // namespace

void RebindImports(const void* object, const std::function<void*(const char* name)>& replacement) {
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(object, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) return;
  const auto find = [&](int64_t tag) {
    const ElfW(Dyn)* entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  };
  const auto address = [&](int64_t tag) {
    return find(tag) != 0 && find(tag) < map->l_addr ? find(tag) + map->l_addr : find(tag);
  };
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(address(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(address(DT_STRTAB));
  const std::span<char> sealed = ReadOnlyAfterRelocation(map->l_addr);
  if (symbols == nullptr || names == nullptr) return;
  if (!sealed.empty() && mprotect(sealed.data(), sealed.size(), PROT_READ | PROT_WRITE) != 0) return;
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const ElfW(Rela) & entry :
         std::span(reinterpret_cast<const ElfW(Rela)*>(address(table)), find(size) / sizeof(ElfW(Rela)))) {
      const uint64_t type = ELF64_R_TYPE(entry.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      if (void* other = replacement(names + symbols[ELF64_R_SYM(entry.r_info)].st_name))
        *reinterpret_cast<void**>(map->l_addr + entry.r_offset) = other;
    }
  }
  if (!sealed.empty()) mprotect(sealed.data(), sealed.size(), PROT_READ);
}

}  // namespace culprit::shim
