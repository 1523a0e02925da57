#include "shim/cupti/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <string_view>
#include <vector>

#include "shim/loader/resolve.h"
#include "shim/protocol/host.h"

namespace culprit::shim {
namespace {

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Folders in which a CUPTI may lie, most fitting first. They may hold wildcards.
std::vector<std::string> Folders(const std::vector<std::string>& loaded) {
  std::vector<std::string> folders;
  for (const std::string& path : loaded) {
    if (path.find("/libcudart") == std::string::npos) continue;
    for (const char* relative :
         {"", "/../../cuda_cupti/lib", "/../extras/CUPTI/lib64", "/../../../extras/CUPTI/lib64"}) {
      folders.push_back(FolderOf(path) + relative);
    }
  }
  for (const std::string& path : loaded) {
    constexpr std::string_view kPackages = "-packages/";
    if (const size_t at = path.find(kPackages); at != std::string::npos) {
      folders.push_back(path.substr(0, at + kPackages.size()) + "nvidia/*/lib");
      break;
    }
  }
  folders.emplace_back();  // the loader's own search
  std::vector<std::string> toolkits;
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (!protocol::Variable(name).empty()) toolkits.emplace_back(protocol::Variable(name));
  }
  toolkits.insert(toolkits.end(), {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"});
  for (const std::string& toolkit : toolkits) {
    for (const char* relative : {"/lib64", "/extras/CUPTI/lib64", "/lib"}) folders.push_back(toolkit + relative);
  }
  folders.emplace_back(CULPRIT_BUILD_CUPTI_FOLDER);
  return folders;
}

void* OpenMatching(const std::string& pattern) {
  if (pattern.find('*') == std::string::npos) return dlopen(pattern.c_str(), RTLD_LAZY | RTLD_LOCAL);
  glob_t matches{};
  void* library = nullptr;
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {  // NOLINT(concurrency-mt-unsafe): only with GLOB_TILDE
    for (size_t i = matches.gl_pathc; i > 0 && library == nullptr; --i) {
      library = dlopen(matches.gl_pathv[i - 1], RTLD_LAZY | RTLD_LOCAL);
    }
  }
  globfree(&matches);
  return library;
}

void* Open(const std::string& setting, int driver_version) {
  if (!setting.empty()) return dlopen(setting.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const std::vector<std::string> loaded = LoadedObjects();
  std::vector<std::string> names = {"libcupti.so.13", "libcupti.so.12"};
  for (const std::string& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return library;
  }
  // Should the program load a CUPTI later, it will be the one that goes with its runtime.
  for (const std::string& path : loaded) {
    if (path.find("/libcudart.so.12") != std::string::npos && names[0].ends_with("13")) std::swap(names[0], names[1]);
  }
  if (driver_version != 0 && driver_version < 13000) std::erase(names, "libcupti.so.13");
  const std::vector<std::string> folders = Folders(loaded);
  for (const std::string& name : names) {
    for (std::string path : folders) {
      if (void* library = OpenMatching(path.append(path.empty() ? "" : "/").append(name))) return library;
    }
  }
  return nullptr;
}

}  // namespace

CuptiLibrary LoadCupti(const std::string& setting, int driver_version) {
  CuptiLibrary cupti;
  if (void* library = Open(setting, driver_version)) {
    cupti.handle = library;
    cupti.subscribe = reinterpret_cast<decltype(cupti.subscribe)>(dlsym(library, "cuptiSubscribe"));
    cupti.enable_callback = reinterpret_cast<decltype(cupti.enable_callback)>(dlsym(library, "cuptiEnableCallback"));
    cupti.enable_domain = reinterpret_cast<decltype(cupti.enable_domain)>(dlsym(library, "cuptiEnableDomain"));
    if (cupti.enable_callback == nullptr || cupti.enable_domain == nullptr) cupti.subscribe = nullptr;
    link_map* map = nullptr;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) cupti.path = map->l_name;
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return cupti;
}

}  // namespace culprit::shim
