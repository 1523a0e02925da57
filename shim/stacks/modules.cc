#include "shim/stacks/modules.h"

#include <sys/auxv.h>

#include <algorithm>
#include <functional>
#include <span>
#include <string_view>

#include "shim/containers/intern_table.h"
#include "shim/guards/spare_stack.h"
#include "shim/loader/objects.h"
#include "shim/protocol/host.h"
#include "shim/protocol/wire.h"

namespace culprit::shim {
namespace {

std::string_view BuildId(const dl_phdr_info& object) {
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto pad = [&](size_t size) { return segment.p_align == 8 ? (size + 7) & ~7UL : (size + 3) & ~3UL; };
    const auto* notes = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const size_t description = at + pad(sizeof *note + note->n_namesz);
      if (description + note->n_descsz > segment.p_memsz) break;
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4) return {notes + description, note->n_descsz};
      at = description + pad(note->n_descsz);
    }
  }
  return {};
}

}  // namespace

uint64_t Modules::Unloads() {
  uint64_t unloads = 0;
  ForEachObject([&](const dl_phdr_info& object) {
    unloads = object.dlpi_subs;
    return false;
  });
  return unloads;
}

bool Modules::Refresh() {
  const uint64_t old_loads = loads_;
  const uint64_t old_unloads = unloads_;
  ForEachObject([&](const dl_phdr_info& object) {
    loads_ = object.dlpi_adds;
    unloads_ = object.dlpi_subs;
    return false;
  });
  if (loads_ == old_loads && unloads_ == old_unloads) return false;

  std::vector<uint64_t> loaded;
  const auto note = [&](const dl_phdr_info& object) {
    const std::hash<std::string_view> hash;
    loaded.push_back(MixHash(MixHash(hash(object.dlpi_name), hash(BuildId(object))), object.dlpi_addr));
    if (!std::ranges::binary_search(known_, loaded.back())) Define(object);
    return true;
  };
  WithRoomyStack([&] { ForEachObject(note); });
  std::ranges::sort(loaded);
  const bool unloaded = !std::ranges::includes(loaded, known_);
  known_ = std::move(loaded);
  return unloaded;
}

void Modules::Define(const dl_phdr_info& object) {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    start = std::min(start, object.dlpi_addr + segment.p_vaddr);
    end = std::max(end, object.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  const bool executable = *object.dlpi_name == '\0';
  const char* name = object.dlpi_name;
  if (executable) {  // started through the loader, the process's "exe" is the loader
    name = getauxval(AT_BASE) != 0 ? "/proc/self/exe" : reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  }
  const std::string path = protocol::RealPath(name);
  const std::string_view build_id = BuildId(object);
  definitions_.Write(wire::Record::kModule, path.size() + build_id.size(), [&](Encoder& out) {
    out.Text(wire::Module::kPath, path);
    out.Text(wire::Module::kBuildId, build_id);
    out.Number(wire::Module::kBias, object.dlpi_addr);
    out.Number(wire::Module::kStart, start);
    out.Number(wire::Module::kEnd, end);
    out.Number(wire::Module::kExecutable, executable);
  });
}

}  // namespace culprit::shim
