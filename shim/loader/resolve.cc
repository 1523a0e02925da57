#include "shim/loader/resolve.h"

#include <dlfcn.h>
#include <link.h>

#include "shim/loader/objects.h"

namespace culprit::shim {
namespace {

const link_map* ObjectAt(const void* address) {
  Dl_info info{};
  void* map = nullptr;
  return dladdr1(address, &info, &map, RTLD_DL_LINKMAP) != 0 ? static_cast<const link_map*>(map) : nullptr;
}

// Searches a loaded library and what it depends on.
void* FindFrom(const char* path, const char* name, const char* version) {
  void* library = *path != '\0' ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return nullptr;
  void* symbol = version != nullptr ? dlvsym(library, name, version) : dlsym(library, name);
  dlclose(library);
  return symbol != nullptr && ObjectAt(symbol) != ObjectAt(reinterpret_cast<void*>(&FindFrom)) ? symbol : nullptr;
}

// After a tail call the return address lies in some other library than the one that made the call.
void* FindAnywhere(const char* name, const char* version) {
  for (const std::string& path : LoadedObjects()) {
    if (void* symbol = FindFrom(path.c_str(), name, version)) return symbol;
  }
  return nullptr;
}

bool LoadedBefore(const link_map* first, const link_map* second) {
  for (const link_map* map = second; map != nullptr; map = map->l_prev) {
    if (map == first) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> LoadedObjects() {
  std::vector<std::string> paths;
  ForEachObject([&](const dl_phdr_info& object) {
    paths.emplace_back(object.dlpi_name);
    return true;
  });
  return paths;
}

const char* PathOfObjectAt(const void* address) {
  const link_map* object = ObjectAt(address);
  return object != nullptr ? object->l_name : "";
}

bool InSameObject(const void* first, const void* second) { return ObjectAt(first) == ObjectAt(second); }

void* FindAmongDependencies(const void* caller, const char* name) {
  return FindFrom(PathOfObjectAt(caller), name, nullptr);
}

void* ResolveFor(const void* caller, const char* name, const char* version) {
  void* symbol = dlvsym(RTLD_NEXT, name, version);
  const link_map* object = ObjectAt(caller);
  void* const own = object != nullptr ? FindFrom(object->l_name, name, version) : nullptr;
  // The global one wins, unless it came too late for the caller, whose kernels are then registered with its own.
  if (own != nullptr && (symbol == nullptr || !LoadedBefore(ObjectAt(symbol), ObjectAt(own)))) symbol = own;
  if (symbol == nullptr) symbol = FindAnywhere(name, version);
  if (const link_map* found = symbol != nullptr ? ObjectAt(symbol) : nullptr) {
    dlopen(found->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return symbol;
}

}  // namespace culprit::shim
