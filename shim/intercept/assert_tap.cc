#include "shim/intercept/assert_tap.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <span>

#include "shim/process/tracer.h"

namespace culprit::shim {
namespace {

std::atomic<bool> recorded = false;

[[gnu::format(printf, 1, 0)]] void Inspect(const char* format, va_list arguments) {
  if (recorded || (std::strstr(format, "Assertion `") == nullptr && std::strcmp(format, "%s") != 0)) return;
  const KeepErrno keep_errno;
  std::array<char, 4096> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  Tracer* tracer = RunningTracer();
  if (tracer == nullptr || std::strstr(text.data(), "], thread: [") == nullptr || recorded.exchange(true)) return;
  tracer->definitions.Write(wire::Record::kDeviceAssert, text.size(),
                            [&](Encoder& out) { out.Text(wire::DeviceAssert::kText, text.data()); });
}

[[gnu::format(printf, 2, 0)]] int TappedVfprintf(FILE* file, const char* format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  Inspect(format, copy);
  va_end(copy);
  return std::vfprintf(file, format, arguments);
}

[[gnu::format(printf, 2, 3)]] int TappedFprintf(FILE* file, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = TappedVfprintf(file, format, arguments);
  va_end(arguments);
  return result;
}

}  // namespace

void TapDeviceAsserts(void* driver_library) {
  link_map* map = nullptr;
  if (driver_library == nullptr || dlinfo(driver_library, RTLD_DI_LINKMAP, &map) != 0) return;
  const ElfW(Rela)* relocations = nullptr;
  const ElfW(Sym)* symbols = nullptr;
  const char* names = nullptr;
  size_t bytes = 0;
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    const uint64_t value = entry->d_un.d_val;
    // Bound at load time, its table would be read-only.
    if (entry->d_tag == DT_BIND_NOW || (entry->d_tag == DT_FLAGS && (value & DF_BIND_NOW) != 0) ||
        (entry->d_tag == DT_FLAGS_1 && (value & DF_1_NOW) != 0)) {
      return;
    }
    const uint64_t address = value < map->l_addr ? value + map->l_addr : value;
    if (entry->d_tag == DT_JMPREL) relocations = reinterpret_cast<const ElfW(Rela)*>(address);
    if (entry->d_tag == DT_SYMTAB) symbols = reinterpret_cast<const ElfW(Sym)*>(address);
    if (entry->d_tag == DT_STRTAB) names = reinterpret_cast<const char*>(address);
    if (entry->d_tag == DT_PLTRELSZ) bytes = value;
  }
  if (relocations == nullptr || symbols == nullptr || names == nullptr) return;
  for (const ElfW(Rela) & relocation : std::span(relocations, bytes / sizeof *relocations)) {
    const std::string_view name = names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
    auto* const slot = reinterpret_cast<void**>(map->l_addr + relocation.r_offset);
    if (name == "fprintf") *slot = reinterpret_cast<void*>(&TappedFprintf);
    if (name == "vfprintf") *slot = reinterpret_cast<void*>(&TappedVfprintf);
  }
}

}  // namespace culprit::shim
