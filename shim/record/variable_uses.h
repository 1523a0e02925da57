// Which `__device__` variables each kernel of a module names in its code. NOT DOCUMENTED in part.
//
// Code built with -G or -rdc has a relocation for each variable and callee. Other code takes a variable's address from
// constant bank 4, whose slots have the relocations. NVIDIA publishes no encoding of such an operand; this relies on
// what ptxas emits for sm_75 to sm_120, and tests/process/test_device_variables.py checks that it does.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shim/record/cubin.h"

namespace culprit::shim {

class VariableUses {
 public:
  struct Variable {
    std::string name;  // mangled
    uint64_t bytes;
  };

  VariableUses() = default;
  explicit VariableUses(const Cubin& cubin);

  // Also those of the functions that it calls by name. Scalars, strings and CUDA's own tables are left out.
  [[nodiscard]] std::vector<Variable> Of(const std::string& kernel) const;

 private:
  struct Function {
    std::set<uint64_t> variables;  // by their symbols' indices
    std::set<std::string> callees;
  };

  void NoteUse(const Cubin& cubin, const Cubin::Section& code, uint64_t symbol);

  std::map<uint64_t, Variable> variables_;
  std::map<std::string, Function> functions_;
};

}  // namespace culprit::shim
