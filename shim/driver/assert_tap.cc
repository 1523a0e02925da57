#include "shim/driver/assert_tap.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <charconv>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>

#include "shim/guards/keep_errno.h"
#include "shim/loader/rebind.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxTextBytes = 4096;
constexpr std::string_view kBeforeExpression = "] Assertion `";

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
    if (line->find(kBeforeExpression) != std::string::npos && !recorded.exchange(true)) receiver.load()(*line);
    line->clear();
  }
}

[[gnu::format(printf, 2, 0)]] int TappedVfprintf(FILE* file, const char* format, va_list arguments) {
  if (file == stderr && !recorded) {
    std::string text(kMaxTextBytes, '\0');  // not on the stack, which may be small
    va_list copy;
    va_copy(copy, arguments);
    std::vsnprintf(text.data(), text.size(), format, copy);
    va_end(copy);
    Inspect(std::string_view(text).substr(0, text.find('\0')));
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

}  // namespace

AssertedCondition ConditionOf(std::string_view line) {
  const std::string_view place = line.substr(0, line.find(": "));
  const std::string_view rest = line.substr(line.find(kBeforeExpression) + kBeforeExpression.size());
  AssertedCondition condition{.file = place.substr(0, place.rfind(':')),
                              .expression = rest.substr(0, rest.rfind("` failed."))};
  std::from_chars(place.data() + (place.rfind(':') + 1), place.data() + place.size(), condition.line);
  return condition;
}

void TapDeviceAsserts(void* driver_library, AssertReceiver on_assert) {
  receiver = on_assert;
  link_map* map = nullptr;
  if (driver_library == nullptr || dlinfo(driver_library, RTLD_DI_LINKMAP, &map) != 0) return;
  RebindImports(map->l_ld, TapFor);
}

}  // namespace culprit::shim
