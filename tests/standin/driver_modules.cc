// Modules loaded from PTX text or from a cubin. Neither runs: every function in one spins for a while.
#include <elf.h>

#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "tests/standin/driver.h"

namespace standin {
namespace {

bool IsCubin(const void* image) { return std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) == 0; }

// A cubin ends with its section headers or its program headers.
std::string_view Bytes(const void* image) {
  if (!IsCubin(image)) return static_cast<const char*>(image);
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  return {static_cast<const char*>(image), std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                                                    header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr))};
}

std::map<std::string, std::pair<uint64_t, size_t>>& Variables() {
  static auto& variables = *new std::map<std::string, std::pair<uint64_t, size_t>>;
  return variables;
}

}  // namespace

extern "C" {

void StandinPlaceVariable(const char* name, uint64_t address, size_t bytes) { Variables()[name] = {address, bytes}; }

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return Call(WITH(cuModuleGetGlobal_v2, address, bytes, module, name), [&](Driver&) {
    const auto found = Variables().find(name);
    if (found == Variables().end() || Bytes(module).find(name) == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
    Answer(bytes, found->second.second);
    return Answer(address, found->second.first);
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return Call(WITH(cuModuleLoadData, module, image), [&](Driver&) {
    if (IsCubin(image)) {
      static uint32_t last_id = 1000;
      CUpti_ModuleResourceData loaded{++last_id, Bytes(image).size(), Bytes(image).data()};
      NotifyResource(CUPTI_CBID_RESOURCE_MODULE_LOADED, CurrentContext(), &loaded);
    }
    return Answer(module, const_cast<void*>(image));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Call(WITH(cuModuleGetFunction, function, module, name), [&](Driver&) {
    // The shim searches 64 words of a function's object, and must not find the next one's among them.
    struct FunctionObject {
      Kernel kernel;
      std::array<uint64_t, 64> rest;
    };
    static auto& functions = *new std::map<std::string, FunctionObject>;
    if (Bytes(module).find(name) == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
    auto& [kept_name, object] = *functions.try_emplace(name).first;
    Kernel& kernel = object.kernel;
    kernel = {kept_name.c_str(), std::string_view(name) == "brief" ? 1'000 : 200'000};
    kernel.image = module;
    return Answer(function, reinterpret_cast<CUfunction>(&kernel));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return Call(WITH(cuModuleUnload, module), [](Driver& driver) { return driver.DrainDevice(); });
}
}

}  // namespace standin
