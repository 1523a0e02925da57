#include "collector/follow/ending.h"

#include <gelf.h>

#include <memory>
#include <string_view>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"

namespace culprit {

std::optional<int> ZombieStatus(const pb::Process& process) {
  constexpr int kExitCodeField = 52;  // proc_pid_stat(5)
  const auto status = protocol::ReadProcessStatus(process.pid());
  if (!status || status->start_ticks != process.start_ticks() || (status->state != 'Z' && status->state != 'X')) {
    return std::nullopt;
  }
  const std::string text = protocol::ReadSmallFile(Format("/proc/{}/stat", process.pid()));
  size_t at = text.rfind(") ");
  for (int field = 2; field < kExitCodeField && at != std::string::npos; ++field) at = text.find(' ', at + 1);
  return at != std::string::npos ? protocol::ParseNumber<int>(text.substr(at + 1)) : std::nullopt;
}

bool IsGoProgram(const pb::Process& process) {
  const Descriptor file(Format("/proc/{}/exe", process.pid()));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(file ? elf_begin(file.get(), ELF_C_READ, nullptr) : nullptr,
                                                     elf_end);
  size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf.get(), &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* name =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf.get(), names, header.sh_name) : nullptr;
    // Go's linker has written this section since 1.13, and stripping keeps it.
    if (name != nullptr && std::string_view(name) == ".go.buildinfo") return true;
  }
  return false;
}

}  // namespace culprit
