// Which `__device__` and `__constant__` variables each kernel of a module names in its code. NOT DOCUMENTED in part.
//
// Code built with -G or -rdc has a relocation for each `__device__` variable and callee. Other code takes a variable's
// address from a constant bank whose slots have the relocations. A `__constant__` variable is known by its offset,
// which code built with -G hides in a plain number. tests/process/test_device_variables.py checks all that.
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

  // The `__device__` ones, also those of the functions that it calls by name. Scalars, strings and CUDA's own tables
  // are left out.
  [[nodiscard]] std::vector<Variable> Of(const std::string& kernel) const;

  // Whether it, or such a function, names a variable of either kind that has room for a pointer.
  [[nodiscard]] bool MayLoadPointer(const std::string& kernel) const;

 private:
  struct Function {
    std::set<uint64_t> variables;  // by their symbols' indices
    std::set<std::string> callees;
    bool may_load_pointer = false;
  };

  Function& FunctionOf(const Cubin::Section& code);
  void NoteUse(const Cubin& cubin, const Cubin::Section& code, uint64_t symbol);
  [[nodiscard]] std::vector<const Function*> ReachedFrom(const std::string& kernel) const;

  std::map<uint64_t, Variable> variables_;
  std::set<uint64_t> pointer_variables_;  // the `__device__` ones
  std::map<std::string, Function> functions_;
};

}  // namespace culprit::shim
