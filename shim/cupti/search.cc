#include "shim/cupti/search.h"

#include <cupti_version.h>
#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "shim/loader/resolve.h"
#include "shim/protocol/host.h"

namespace culprit::shim {
namespace {

int Major(int version) { return version / 1000; }

// The newest CUDA version that a CUPTI version goes with, by the list in cupti_version.h.
int CudaVersionOf(uint32_t cupti) {
  const auto version = static_cast<int>(cupti);
  if (version >= 130000) return version / 10000 * 1000 + version / 100 % 100 * 10;
  return version < 19 ? 11080 : 12000 + 10 * std::min(version - 18, 9);
}

// From the name of the file, such as libcudart.so.12.4.127, because the shim makes no runtime calls.
int RuntimeVersionOf(const std::string& path) {
  constexpr std::string_view kName = "/libcudart.so.";
  if (path.find("/libcudart.so") == std::string::npos) return 0;
  const std::string real = protocol::RealPath(path);
  const size_t at = real.rfind(kName);
  if (at == std::string::npos) return 0;
  const std::string_view numbers = std::string_view(real).substr(at + kName.size());
  const size_t dot = numbers.find('.');
  const int minor = dot != std::string::npos ? protocol::ParseNumber<uint8_t>(numbers.substr(dot + 1)).value_or(0) : 0;
  return 1000 * protocol::ParseNumber<uint8_t>(numbers).value_or(0) + 10 * minor;
}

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

// Of several matches, the last in the alphabet comes first.
void AddMatches(const std::string& pattern, std::vector<std::string>& paths) {
  if (pattern.find('*') == std::string::npos) return paths.push_back(pattern);
  glob_t matches{};
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {  // NOLINT(concurrency-mt-unsafe): only with GLOB_TILDE
    for (size_t i = matches.gl_pathc; i > 0; --i) paths.emplace_back(matches.gl_pathv[i - 1]);
  }
  globfree(&matches);
}

}  // namespace

CuptiSearch::CuptiSearch(const std::string& setting, int driver_version)
    : driver_version_(driver_version), named_(!setting.empty()), loaded_(LoadedObjects()) {
  for (const std::string& path : loaded_) runtime_version_ = std::max(runtime_version_, RuntimeVersionOf(path));
  if (named_) {
    paths_ = {setting};
    return;
  }
  for (const std::string& path : loaded_) {
    if (std::string_view(path).substr(path.rfind('/') + 1).starts_with("libcupti")) paths_.push_back(path);
  }
  // Should the program load a CUPTI later, it will be the one that goes with its runtime.
  std::vector<std::string> names = {"libcupti.so.13", "libcupti.so.12"};
  if (Major(runtime_version_) == 12) std::swap(names[0], names[1]);
  if (Major(driver_version) == 12) std::erase(names, "libcupti.so.13");
  const std::vector<std::string> folders = Folders(loaded_);
  for (const std::string& name : names) {
    for (std::string path : folders) AddMatches(path.append(path.empty() ? "" : "/").append(name), paths_);
  }
}

const CuptiLibrary* CuptiSearch::Next() {
  const CuptiLibrary* found = nullptr;
  while (found == nullptr && tried_ < paths_.size()) found = Try(paths_[tried_++], named_);
  while (found == nullptr && !too_old_.empty()) found = Try(too_old_.extract(too_old_.begin()).mapped(), true);
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return found;
}

bool CuptiSearch::Predates(const CuptiLibrary& cupti) const {
  return Major(CudaVersionOf(cupti.version)) < Major(runtime_version_);
}

const CuptiLibrary* CuptiSearch::Try(const std::string& path, bool last_resort) {
  void* const handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return nullptr;
  const CuptiLibrary* found = nullptr;
  auto* get_version = reinterpret_cast<decltype(&cuptiGetVersion)>(dlsym(handle, "cuptiGetVersion"));
  if (uint32_t own_version = 0; get_version != nullptr && get_version(&own_version) == CUPTI_SUCCESS) {
    const int version = CudaVersionOf(own_version);
    const std::string file = PathOfObjectAt(reinterpret_cast<void*>(get_version));
    // The program's profiler is bound to the program's own copy, so a minor version is no reason to leave that.
    const bool own = std::ranges::find(loaded_, file) != loaded_.end();
    if (driver_version_ != 0 && Major(version) > Major(driver_version_) && !named_) {
      if (misfit_.empty()) misfit_ = file + " is too new for the driver";
    } else if (!last_resort && (own ? Major(version) < Major(runtime_version_) : version < runtime_version_)) {
      too_old_.emplace(version, file);
    } else {
      found = CuptiDefining(reinterpret_cast<void*>(get_version));
    }
  }
  dlclose(handle);  // unloads only a file that has not been started; it would answer for its name in the program too
  return found != nullptr && offered_.insert(found).second ? found : nullptr;
}

}  // namespace culprit::shim
