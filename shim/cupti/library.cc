#include "shim/cupti/library.h"

#include <dlfcn.h>

#include <atomic>
#include <memory>

#include "shim/loader/resolve.h"

namespace culprit::shim {
namespace {

std::atomic<const CuptiLibrary*> known = nullptr;

const CuptiLibrary* FindKnown(const CuptiLibrary* library, const void* handle) {
  while (library != nullptr && library->handle != handle) library = library->next;
  return library;
}

}  // namespace

void* CuptiLibrary::Find(const char* name) const {
  void* symbol = dlsym(handle, name);
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return symbol;
}

const CuptiLibrary* CuptiDefining(const void* symbol) {
  const char* path = PathOfObjectAt(symbol);
  auto library = std::make_unique<CuptiLibrary>();
  library->handle = *path != '\0' ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library->handle == nullptr) return nullptr;
  library->path = path;
  library->enable_callback = reinterpret_cast<decltype(&cuptiEnableCallback)>(library->Find("cuptiEnableCallback"));
  library->enable_domain = reinterpret_cast<decltype(&cuptiEnableDomain)>(library->Find("cuptiEnableDomain"));
  if (library->enable_callback == nullptr || library->enable_domain == nullptr) {
    dlclose(library->handle);
    return nullptr;
  }
  library->Call("cuptiGetVersion", &library->version);
  library->next = known;
  do {
    if (const CuptiLibrary* same = FindKnown(library->next, library->handle)) return same;
  } while (!known.compare_exchange_weak(library->next, library.get()));
  return library.release();
}

}  // namespace culprit::shim
