#include "shim/intercept/bindings.h"

#include <driver_types.h>

#include <span>

#include "shim/guards/fork_guard.h"
#include "shim/guards/keep_errno.h"
#include "shim/guards/spare_stack.h"
#include "shim/loader/objects.h"
#include "shim/loader/resolve.h"

namespace culprit::shim {
namespace {

uint64_t KeyOf(const Target& target, const void* caller) {
  return reinterpret_cast<uintptr_t>(caller) | uint64_t{target.index} << 48;
}

cudaError_t NoRuntime() { return cudaErrorSharedObjectSymbolNotFound; }

}  // namespace

// Zero if no object's segment holds the address.
uint64_t Bindings::PagesAround(const void* address) {
  uint64_t found = 0;
  ForEachObject([&](const dl_phdr_info& object) {
    for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      const uint64_t start = object.dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || reinterpret_cast<uintptr_t>(address) - start >= segment.p_memsz) continue;
      const uint64_t first = start >> kPageBits;
      found = first << kCountBits | (((start + segment.p_memsz - 1) >> kPageBits) - first + 1);
    }
    return found == 0;
  });
  return Holds(found, address) ? found : 0;
}

void* Bindings::FindBySite(const Target& target, const void* caller) {
  const InternTable* const table = sites_.load(std::memory_order_acquire);
  void* const real = table != nullptr ? table->FindObject<void>(KeyOf(target, caller)) : nullptr;
  return real != nullptr ? real : Bind(target, caller);
}

void* Bindings::Bind(const Target& target, const void* caller) {
  const KeepErrno keep_errno;
  void* real = nullptr;
  WithRoomyStack([&] { real = ResolveFor(caller, target.name.data(), target.version.data()); });
  if (real == nullptr) return reinterpret_cast<void*>(&NoRuntime);
  const uint64_t pages = PagesAround(caller);
  const ForkGuard guard;
  if (sites_ == nullptr) sites_ = new InternTable;
  for (Library& library : first_callers_[target.index].libraries) {
    if (pages == 0 || (library.pages != 0 && library.pages != pages)) continue;
    library.pages = pages;
    return library.real = real;
  }
  sites_.load()->SetObject(KeyOf(target, caller), real);
  return real;
}

void Bindings::Forget() {
  const ForkGuard guard;
  if (InternTable* table = sites_) table->Clear();
  for (FirstCallers& callers : first_callers_) {
    for (Library& library : callers.libraries) {
      if (library.real != nullptr) library.real = nullptr;  // most of these pages have never been written
    }
  }
}

}  // namespace culprit::shim
