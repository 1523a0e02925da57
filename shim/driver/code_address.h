// Finds the kernel whose code holds an address on the GPU. NOT DOCUMENTED: no call gives a kernel's address.
//
// It relies on this, seen with driver 580.178 on an H100 and an H200: the object behind a CUfunction holds the address
// of its code, at +0x68. That offset is not assumed. One counts only if, read in every function, it gives aligned
// ranges that do not overlap and of which one holds the address; and all that count must agree. It only reads.
//
// With -G or -rdc, a device function has code and such an object of its own, to which no call gives a handle. A table
// of them is one or two pointers away from the module's, and each is known by holding the module and its own name where
// a kernel's does.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shim/driver/mappings.h"

namespace culprit::shim {

struct FunctionCode {
  uint64_t handle;  // a CUfunction
  uint64_t bytes;   // of its section in the cubin
  uint32_t context;
};

struct CodePlace {
  size_t function;  // an index
  uint64_t offset;

  bool operator==(const CodePlace&) const = default;
};

std::optional<CodePlace> FindCode(std::span<const FunctionCode> functions, uint64_t pc);

struct NamedFunction {
  uint64_t handle;
  std::string name;
};

// The functions of the module that has this kernel, as far as 200,000 objects lead.
std::vector<NamedFunction> FindFunctions(const Mappings& mappings, uint64_t module, const NamedFunction& kernel);

}  // namespace culprit::shim
