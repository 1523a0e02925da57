// Remembers the real function that each wrapper leads to. A process can hold several runtimes, so that depends on the
// library that calls.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shim/api/api.h"
#include "shim/containers/intern_table.h"

namespace culprit::shim {

inline constexpr size_t kMaxWrappers = 1024;

struct Target {
  uint16_t index;  // unique to the wrapper
  uint16_t slot;
  FunctionName name;
  std::array<char, 16> version;
};

class Bindings {
 public:
  [[gnu::always_inline]] static void* Find(const Target& target, const void* caller) {
    for (const Library& library : first_callers_[target.index].libraries) {
      if (!Holds(library.pages.load(std::memory_order_relaxed), caller)) continue;
      if (void* const real = library.real.load(std::memory_order_acquire)) return real;
    }
    return FindBySite(target, caller);
  }

  // After a library has been unloaded: the next one at its address may use another runtime.
  static void Forget();
  static bool Any() { return sites_ != nullptr; }

 private:
  struct Library {
    std::atomic<uint64_t> pages;  // of its code: the first, above their count. Once set they stay, for readers' sake
    std::atomic<void*> real;
  };
  // One cache line. A framework calls a getter from hundreds of sites in two libraries, and a table of the sites is out
  // of the cache by its next call.
  struct alignas(64) FirstCallers {
    std::array<Library, 4> libraries;
  };

  static constexpr int kPageBits = 12;
  static constexpr int kCountBits = 28;

  static bool Holds(uint64_t pages, const void* address) {
    return (reinterpret_cast<uintptr_t>(address) >> kPageBits) - (pages >> kCountBits) < pages % (1 << kCountBits);
  }
  static uint64_t PagesAround(const void* address);

  // For later libraries, and for code that is in none.
  static void* FindBySite(const Target& target, const void* caller);
  [[gnu::noinline, gnu::cold]] static void* Bind(const Target& target, const void* caller);

  // These two are written under a ForkGuard.
  static inline std::array<FirstCallers, kMaxWrappers> first_callers_;
  static inline std::atomic<InternTable*> sites_ = nullptr;  // made by the first binding
};

}  // namespace culprit::shim
