#include "shim/driver/assert_tap.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "shim/guards/keep_errno.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxTextBytes = 4096;

std::atomic<bool> recorded = false;
std::atomic<AssertReceiver> receiver = nullptr;

// The driver prints a message in pieces, one for each conversion of its format.
void Inspect(std::string_view piece) {
  static std::mutex mutex;
  static auto* const line = new std::string;
  const std::unique_lock lock(mutex, std::try_to_lock);
  const KeepErrno keep_errno;
  for (const char c : lock ? piece : std::string_view()) {
    if (c != '\n') {
      if (line->size() < kMaxTextBytes) *line += c;
      continue;
    }
    if (line->find("] Assertion `") != std::string::npos && !recorded.exchange(true)) receiver.load()(*line);
    line->clear();
  }
}

[[gnu::format(printf, 2, 0)]] int TappedVfprintf(FILE* file, const char* format, va_list arguments) {
  if (file == stderr && !recorded) {
    std::array<char, kMaxTextBytes> text{};
    va_list copy;
    va_copy(copy, arguments);
    std::vsnprintf(text.data(), text.size(), format, copy);
    va_end(copy);
    Inspect(text.data());
  }
  return std::vfprintf(file, format, arguments);
}

[[gnu::format(printf, 2, 3)]] int TappedFprintf(FILE* file, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = TappedVfprintf(file, format, arguments);
  va_end(arguments);
  return result;
}

[[gnu::format(printf, 3, 4)]] int TappedCheckedFprintf(FILE* file, int /*flag*/, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = TappedVfprintf(file, format, arguments);
  va_end(arguments);
  return result;
}

int TappedFputs(const char* text, FILE* file) {
  if (file == stderr && !recorded) Inspect(text);
  return std::fputs(text, file);
}

size_t TappedFwrite(const void* data, size_t size, size_t count, FILE* file) {
  if (file == stderr && !recorded) Inspect({static_cast<const char*>(data), size * count});
  return std::fwrite(data, size, count, file);
}

int TappedFputc(int code, FILE* file) {
  const auto c = static_cast<char>(code);
  if (file == stderr && !recorded) Inspect({&c, 1});
  return std::fputc(code, file);
}

void* TapFor(std::string_view name) {
  if (name == "fprintf") return reinterpret_cast<void*>(&TappedFprintf);
  if (name == "vfprintf") return reinterpret_cast<void*>(&TappedVfprintf);
  if (name == "__fprintf_chk") return reinterpret_cast<void*>(&TappedCheckedFprintf);
  if (name == "fputc" || name == "putc") return reinterpret_cast<void*>(&TappedFputc);
  if (name == "fputs") return reinterpret_cast<void*>(&TappedFputs);
  return name == "fwrite" ? reinterpret_cast<void*>(&TappedFwrite) : nullptr;
}

// The pages of the object at `bias` that the loader made read-only after relocating them.
std::span<char> ReadOnlyAfterRelocation(uint64_t bias) {
  std::pair<uint64_t, std::span<char>> search{bias, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* data) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(data);
        const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (object->dlpi_addr != wanted || segment.p_type != PT_GNU_RELRO) continue;
          const uint64_t start = wanted + segment.p_vaddr;
          found = {reinterpret_cast<char*>(start / page * page),
                   (start + segment.p_memsz) / page * page - start / page * page};
        }
        return 0;
      },
      &search);
  return search.second;
}

}  // namespace

void TapDeviceAsserts(void* driver_library, AssertReceiver on_assert) {
  receiver = on_assert;
  link_map* map = nullptr;
  if (driver_library == nullptr || dlinfo(driver_library, RTLD_DI_LINKMAP, &map) != 0) return;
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
      if (void* tap = TapFor(names + symbols[ELF64_R_SYM(entry.r_info)].st_name))
        *reinterpret_cast<void**>(map->l_addr + entry.r_offset) = tap;
    }
  }
  if (!sealed.empty()) mprotect(sealed.data(), sealed.size(), PROT_READ);
}

}  // namespace culprit::shim
