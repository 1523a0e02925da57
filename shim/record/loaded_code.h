// The device code that is loaded, and the kernels of it that were used: all that is needed to turn a faulting PC into a
// kernel and a line, and to tell which kernels hold an assertion or a trap and where their variables lie. It stays in
// memory, and only the one image that a fault lies in goes into the trace.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "shim/driver/code_address.h"
#include "shim/progress/stream.h"
#include "shim/record/kernels.h"
#include "shim/record/memory_uses.h"

namespace culprit::shim {

class LoadedCode {
 public:
  struct Image {
    uint32_t number = 0;  // in the trace
    uint32_t context = 0;
    uint64_t module = 0;  // its CUmodule, once that is known
    std::string lines;    // as KeepOnlyLines gives it; empty without line information
    bool lines_dropped = false;
    bool has_callees = false;
    std::unordered_map<uint64_t, uint64_t> bytes;  // of each function, by the hash of its name
    std::vector<uint64_t> functions;               // the handles that may lie in it
    // By hash, as DeviceCode has them.
    std::unordered_set<uint64_t> strings;
    std::unordered_map<uint64_t, std::vector<uint32_t>> asserting_code;
    std::unordered_set<uint64_t> trapping_functions;
    MemoryUses uses;
  };

  struct UsedVariable : MemoryUses::Variable {
    uint32_t kernel;
    uint64_t address;
  };

  struct Place {
    uint32_t kernel;  // zero in a device function that has code of its own, which any kernel may have called
    uint32_t context;
    uint64_t offset;
    std::shared_ptr<const Image> image;  // null if several have a kernel of that name
    std::string function;                // that device function
  };

  // `id` is CUPTI's for the module.
  void OnLoad(uint32_t context, uint32_t id, const Cubin& cubin, const DeviceCode& code);
  void OnUnload(uint32_t id);
  void OnContextDestroyed(uint32_t context);

  // The call that has just loaded an image, on this thread, has returned its handle.
  void NameLastModule(uint64_t module);

  // `handle` is a CUfunction or a CUkernel. Unless it is `launched`, its module is not loaded for this.
  void AddFunction(const Kernel& kernel, uint64_t handle, const Context& context, bool launched);

  // These five make no CUDA call, and no thread makes one while it holds the lock that they need.
  std::optional<Place> Find(uint64_t pc);
  // The kernels whose code is known not to hold something. None unless some kernel's code is known to hold it.
  std::vector<uint32_t> KernelsWithout(const std::function<bool(const Image&, const Kernel&)>& holds);
  std::vector<uint32_t> KernelsWithoutClusters();  // of a size that their code or cuFuncSetAttribute gives
  std::vector<UsedVariable> Variables();
  std::vector<uint32_t> PointerFollowers();

 private:
  using Images = std::map<uint32_t, std::shared_ptr<Image>>;  // by CUPTI's id

  struct Function {
    const Kernel* kernel;
    uint32_t context;
    uint64_t bytes;
    std::shared_ptr<const Image> image;
    std::vector<UsedVariable> variables;
  };

  // Returns the function's image, if the function is new and only one image can hold it.
  std::shared_ptr<const Image> Register(const Kernel& kernel, uint64_t function, uint64_t module, uint32_t context);
  void NoteClusters(const Kernel& kernel, uint64_t function);
  void LocateVariables(const Kernel& kernel, uint64_t function, uint64_t module, const Image& image);

  [[nodiscard]] std::vector<std::shared_ptr<Image>> ImagesWith(uint64_t name, uint32_t context, uint64_t module) const;
  [[nodiscard]] std::optional<Place> FindInCallees(std::vector<FunctionCode> code, uint64_t pc) const;
  void Name(const std::shared_ptr<Image>& image, uint64_t module);
  void DropNames(const Image& image);
  Images::iterator Forget(Images::iterator entry);

  std::mutex mutex_;
  Images images_;
  std::unordered_map<uint64_t, std::shared_ptr<Image>> by_module_;
  std::unordered_multimap<uint64_t, std::shared_ptr<Image>> unnamed_;  // without a CUmodule, by each function's name
  std::unordered_map<uint64_t, Function> functions_;                   // by CUfunction
  std::set<std::pair<uint32_t, uint32_t>> noted_;                      // those functions' kernels, with their contexts
  std::map<uint32_t, bool> clustered_;  // by kernel: whether any of its functions may have a cluster size
  size_t line_bytes_ = 0;
  uint32_t last_number_ = 0;
};

}  // namespace culprit::shim
