// Names kernels by number.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shim/containers/intern_table.h"
#include "shim/record/device_code.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

inline uint64_t NameHash(std::string_view name) { return std::hash<std::string_view>()(name) | 1; }

struct Kernel {
  struct Parameter {
    uint32_t offset;
    uint32_t size;

    [[nodiscard]] uint32_t end() const { return offset + size; }
  };

  uint32_t id = 0;
  bool triggers_dependents = false;
  std::vector<Parameter> parameters;
  uint64_t name_hash = 0;
  std::string name;
};

class Kernels {
 public:
  explicit Kernels(Definitions& definitions) : definitions_(definitions) {}

  // `handle` is a CUfunction or a CUkernel; `name` may be null.
  const Kernel* Find(uint64_t handle, const char* name) {
    const auto* kernel = by_handle_.FindObject<const Kernel>(handle);
    return kernel != nullptr || handle == 0 ? kernel : Learn(handle, name);
  }

  // For a launch that failed before it reached the driver.
  const Kernel* FindByName(std::string_view name) { return Intern(name, {}); }

  // True once for each function and context, and once more for its launch: when a module may have to be loaded.
  bool IsFirstUse(uint64_t function, bool launch, uint32_t context) {
    const uint64_t key = KeyOf(function, launch, context);
    return function == 0 || (used_.Find(key) == 0 && NoteUse(key));
  }

  // What an earlier launch of `function` ran in this context, if the driver has shown it, and the driver's handle.
  [[nodiscard]] const Kernel* Launched(uint64_t function, uint32_t context) const {
    return launched_.FindObject<const Kernel>(KeyOf(function, true, context));
  }
  [[nodiscard]] uint64_t LaunchedHandle(uint64_t function, uint32_t context) const {
    return launched_handles_.Find(KeyOf(function, true, context));
  }
  [[gnu::cold]] void NoteLaunch(uint64_t function, uint32_t context, const Kernel& kernel, uint64_t handle);

  void OnModuleLoaded(const DeviceCode& code);
  void ForgetHandles();
  void ForgetLaunches();  // once a library is gone, another's functions may take its addresses

 private:
  // Functions of several modules can share a name, and with it a number.
  struct Namesakes {
    std::optional<UnreadArguments> unread;  // once a module with that name is loaded
    bool launches = false;
    std::vector<const Kernel*> kernels;
  };

  static uint64_t KeyOf(uint64_t function, bool launch, uint32_t context) {
    return MixHash(function, uint64_t{context} << 48 | uint64_t{launch ? 1U : 0U} << 47) | 1;
  }

  [[gnu::cold]] const Kernel* Learn(uint64_t handle, const char* name);
  const Kernel* Intern(std::string_view name, Kernel kernel);
  [[gnu::cold]] bool NoteUse(uint64_t key);
  void WriteUnreadWords(const Kernel& kernel, const UnreadArguments& unread);
  void WriteLauncher(const Kernel& kernel);

  Definitions& definitions_;
  InternTable by_handle_;
  InternTable used_;
  InternTable launched_;
  InternTable launched_handles_;
  std::mutex mutex_;
  InternTable by_signature_;
  InternTable triggering_;                             // by the hash of the name
  std::unordered_map<uint64_t, Namesakes> namesakes_;  // likewise
  uint32_t last_id_ = 0;
  bool version_written_ = false;
};

// Writes the fields of pb::LaunchLimits.
void WriteLaunchLimits(uint64_t handle, Encoder& out);

}  // namespace culprit::shim
