// NVTX talks to one tool, and that is the shim. A CUPTI client that asks for NVTX's callbacks, as Proton does to name
// its scopes, gets them from here.
#pragma once

#include <cupti_callbacks.h>
#include <cupti_nvtx_cbid.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "shim/cupti/callbacks.h"

namespace culprit::shim {

// Returns a function that does what `kFunction` does, and then tells the client.
template <CUpti_CallbackId kId, auto kFunction, typename Result, typename... Parameters>
auto ShownToClient(const char* name, Result (* /*signature*/)(Parameters...)) {
  static std::atomic<const char*> function_name;
  function_name = name;
  return +[](Parameters... arguments) {
    const auto show = [&](const void* result) {
      if (!ClientWants(CUPTI_CB_DOMAIN_NVTX, kId)) return;
      // The structs of generated_nvtx_meta.h hold the arguments in order, and these are all eight bytes wide.
      const std::array<uint64_t, sizeof...(Parameters) + 1> words = {std::bit_cast<uint64_t>(arguments)...};
      const CUpti_NvtxData data{function_name, words.data(), result};
      CallClient(CUPTI_CB_DOMAIN_NVTX, kId, &data);
    };
    if constexpr (std::is_void_v<Result>) {
      kFunction(arguments...);
      show(nullptr);
    } else {
      const Result result = kFunction(arguments...);
      show(&result);
      return result;
    }
  };
}

}  // namespace culprit::shim
