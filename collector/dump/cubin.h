// The functions and source lines of a GPU code image whose addresses are those at which it was loaded.
#pragma once

#include <libelf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/report/report.h"
#include "collector/symbols/libraries.h"

namespace culprit {

class Cubin {
 public:
  // A damaged image holds no address.
  explicit Cubin(std::string image);
  ~Cubin() { elf_end(elf_); }
  Cubin(const Cubin&) = delete;
  Cubin& operator=(const Cubin&) = delete;

  // Zero if the image has no such function.
  [[nodiscard]] uint64_t StartOf(std::string_view function) const;

  // The mangled name of the kernel whose code, with its private copies of device functions, holds the address.
  [[nodiscard]] std::string KernelAt(uint64_t address) const;

  [[nodiscard]] bool launches_kernels() const { return launches_kernels_; }  // from the GPU

  // The best of the frames that are inlined there. Nothing if the address lies elsewhere.
  [[nodiscard]] std::optional<Frame> Locate(uint64_t address, libraries::OwnPatterns own = {}) const;

 private:
  struct Function {
    std::string_view name;
    uint64_t start;
    uint64_t size;
    bool is_kernel;

    [[nodiscard]] bool Holds(uint64_t address) const { return address >= start && address - start < size; }
  };

  void ReadFunctions(Elf_Scn* table, size_t names);
  [[nodiscard]] std::vector<Frame> SourceFrames(uint64_t address, libraries::OwnPatterns own) const;

  std::string image_;
  Elf* elf_ = nullptr;
  std::vector<Function> functions_;
  bool plain_debug_info_ = true;
  bool launches_kernels_ = false;
};

// Of device frames, innermost first: the first of the user's own code, or else the first line outside built-in
// functions.
Frame BestFrame(const std::vector<Frame>& frames);

// Of a device function or variable.
std::string SourceName(std::string symbol);

// Gives the functions of an image that was never loaded addresses, as the driver would.
std::string Relocated(std::string image);

}  // namespace culprit
