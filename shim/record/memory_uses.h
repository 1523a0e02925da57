// The memory that each kernel of a module reaches without an argument: the `__device__` variables that its code names,
// and pointers kept in memory; and the functions that it calls. NOT DOCUMENTED in part.
//
// Code built with -G or -rdc has a relocation for each variable and callee. Other code takes a variable's address from
// a constant bank whose slots have the relocations. tests/process/test_device_variables.py checks both.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shim/record/cubin.h"
#include "shim/record/pointer_flow.h"

namespace culprit::shim {

class MemoryUses {
 public:
  struct Variable {
    std::string name;  // mangled
    uint64_t bytes;
  };

  MemoryUses() = default;
  explicit MemoryUses(const Cubin& cubin);

  // Also those of the functions that it calls by name. Scalars, strings and CUDA's own tables are left out.
  [[nodiscard]] std::vector<Variable> VariablesOf(const std::string& kernel) const;

  // Whether it, or such a function, may follow a pointer kept in memory or one from the device's heap.
  [[nodiscard]] bool FollowsPointers(const std::string& kernel) const;

  // By name, also through other functions. To take a function's address counts as calling it.
  [[nodiscard]] bool Calls(const std::string& kernel, const std::string& function) const;
  // From a virtual function, or from one whose address a variable starts with or code takes.
  [[nodiscard]] bool IsCalledThroughPointer(const std::string& function) const;
  // Whether the kernel is such a function, or may call one in either way.
  [[nodiscard]] bool MayRun(const std::string& kernel, const std::function<bool(std::string_view)>& is_sought) const;

 private:
  struct Function {
    std::set<uint64_t> variables;  // by their symbols' indices
    std::set<std::string> callees;
    PointerFlow flow;
  };

  Function& FunctionOf(const Cubin::Section& code);
  void NoteUse(const Cubin& cubin, const Cubin::Section& code, uint64_t symbol);
  void ReadCode(const Cubin& cubin, const std::map<uint64_t, uint64_t>& slots);
  [[nodiscard]] std::set<std::string> WithCallees(std::set<std::string> reached) const;
  [[nodiscard]] std::vector<const Function*> ReachedFrom(const std::string& kernel) const;

  std::map<uint64_t, Variable> variables_;
  std::map<std::string, Function> functions_;
  std::set<std::string> behind_pointers_;
};

}  // namespace culprit::shim
