#include "shim/record/variable_uses.h"

#include <algorithm>
#include <optional>

#include "shim/protocol/addresses.h"
#include "shim/record/constant_operand.h"

namespace culprit::shim {
namespace {

constexpr uint64_t kSlotBytes = sizeof(uint64_t);

bool IsString(std::string_view bytes) {
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\t' || c == '\r'; };
  return bytes.ends_with('\0') && std::ranges::all_of(bytes.substr(0, bytes.size() - 1), is_text);
}

bool IsDeviceVariable(const Cubin::Symbol& symbol) {
  return (symbol.section.name == Cubin::kInitializedData || symbol.section.name == ".nv.global") &&
         !symbol.name.starts_with("__cudart_");
}

bool MayBeOverrun(const Cubin::Symbol& symbol) {
  return IsDeviceVariable(symbol) && symbol.entry.st_size > sizeof(uint64_t) &&
         !(symbol.section.name == Cubin::kInitializedData && IsString(symbol.Contents()));
}

// In the image a pointer is still zero. A larger variable is most likely a buffer.
bool MayHoldPointer(const Cubin::Symbol& symbol) {
  constexpr uint64_t kMostBytes = 2048;
  const uint64_t bytes = symbol.entry.st_size;
  if (bytes % kSlotBytes != 0 || symbol.entry.st_value % kSlotBytes != 0 || bytes > kMostBytes) return false;
  for (uint64_t at = 0; at < bytes; at += kSlotBytes) {
    if (symbol.section.name == ".nv.global" || ReadAt<uint64_t>(symbol.Contents(), at) == 0) return true;
  }
  return false;
}

// The `__constant__` variables that may hold a pointer.
class PointerConstants {
 public:
  void Add(const Cubin::Symbol& symbol) {
    if (symbol.section.name == ".nv.constant3" && MayHoldPointer(symbol))
      starts_[symbol.entry.st_value + symbol.entry.st_size] = symbol.entry.st_value;
  }

  [[nodiscard]] bool empty() const { return starts_.empty(); }

  // An index has the variable's offset in it.
  [[nodiscard]] bool MayBeReadBy(const ConstantOperand& operand) const {
    if (operand.bank != ConstantOperand::kVariablesBank) return false;
    if (operand.indexed) return operand.wide && !empty();
    const auto variable = starts_.upper_bound(operand.offset);
    return operand.offset % kSlotBytes == 0 && variable != starts_.end() && variable->second <= operand.offset;
  }

 private:
  std::map<uint64_t, uint64_t> starts_;  // by their ends
};

// Calls `visit` with the section that each relocation changes, the offset in it, and the symbol's index.
template <typename Visit>
void ForEachRelocation(const Cubin& cubin, Visit visit) {
  for (const auto& [header, name, contents] : cubin.sections()) {
    if (header.sh_type != SHT_REL && header.sh_type != SHT_RELA) continue;
    const size_t bytes = header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    const Cubin::Section changed = cubin.SectionAt(header.sh_info);
    for (size_t at = 0; at < contents.size(); at += bytes) {
      const auto relocation = ReadAt<Elf64_Rel>(contents, at);
      visit(changed, relocation.r_offset, ELF64_R_SYM(relocation.r_info));
    }
  }
}

}  // namespace

VariableUses::VariableUses(const Cubin& cubin) {
  PointerConstants constants;
  for (uint64_t index = 0; index < cubin.SymbolCount(); ++index) {
    const Cubin::Symbol symbol = cubin.SymbolAt(index);
    if (MayBeOverrun(symbol)) variables_[index] = {std::string(symbol.name), symbol.entry.st_size};
    if (IsDeviceVariable(symbol) && MayHoldPointer(symbol)) pointer_variables_.insert(index);
    constants.Add(symbol);
  }
  if (variables_.empty() && pointer_variables_.empty() && constants.empty()) return;
  std::map<uint64_t, uint64_t> slots;  // with their symbols
  ForEachRelocation(cubin, [&](const Cubin::Section& changed, uint64_t offset, uint64_t symbol) {
    if (changed.name == ".nv.constant4") slots[offset / kSlotBytes] = symbol;
    if (changed.name.starts_with(Cubin::kCodePrefix)) NoteUse(cubin, changed, symbol);
  });
  if ((slots.empty() && constants.empty()) || !cubin.HasKnownInstructions()) return;
  const bool debug = std::ranges::count(cubin.sections(), ".debug_info", &Cubin::Section::name) != 0;
  for (const Cubin::Section& code : cubin.sections()) {
    if (!code.name.starts_with(Cubin::kCodePrefix)) continue;
    if (debug && !constants.empty()) FunctionOf(code).may_load_pointer = true;
    for (size_t at = 0; at < code.contents.size(); at += protocol::kInstructionBytes) {
      const std::optional<ConstantOperand> operand = ConstantOperandAt(code.contents, at);
      if (!operand) continue;
      if (constants.MayBeReadBy(*operand)) FunctionOf(code).may_load_pointer = true;
      if (operand->bank != ConstantOperand::kAddressesBank || operand->indexed) continue;
      if (const auto slot = slots.find(operand->offset / kSlotBytes); slot != slots.end())
        NoteUse(cubin, code, slot->second);
    }
  }
}

VariableUses::Function& VariableUses::FunctionOf(const Cubin::Section& code) {
  return functions_[std::string(code.name.substr(Cubin::kCodePrefix.size()))];
}

void VariableUses::NoteUse(const Cubin& cubin, const Cubin::Section& code, uint64_t symbol) {
  if (pointer_variables_.contains(symbol)) FunctionOf(code).may_load_pointer = true;
  if (variables_.contains(symbol)) {
    FunctionOf(code).variables.insert(symbol);
  } else if (const std::string_view home = cubin.SymbolAt(symbol).section.name;
             home.starts_with(Cubin::kCodePrefix) && home != code.name) {
    FunctionOf(code).callees.emplace(home.substr(Cubin::kCodePrefix.size()));
  }
}

std::vector<const VariableUses::Function*> VariableUses::ReachedFrom(const std::string& kernel) const {
  std::vector<const Function*> found;
  std::set<std::string> reached = {kernel};
  for (std::vector<std::string> pending = {kernel}; !pending.empty();) {
    const auto function = functions_.find(pending.back());
    pending.pop_back();
    if (function == functions_.end()) continue;
    found.push_back(&function->second);
    for (const std::string& callee : function->second.callees) {
      if (reached.insert(callee).second) pending.push_back(callee);
    }
  }
  return found;
}

std::vector<VariableUses::Variable> VariableUses::Of(const std::string& kernel) const {
  std::set<uint64_t> used;
  for (const Function* function : ReachedFrom(kernel))
    used.insert(function->variables.begin(), function->variables.end());
  std::vector<Variable> variables;
  variables.reserve(used.size());
  for (const uint64_t symbol : used) variables.push_back(variables_.at(symbol));
  return variables;
}

bool VariableUses::MayLoadPointer(const std::string& kernel) const {
  return std::ranges::any_of(ReachedFrom(kernel), &Function::may_load_pointer);
}

}  // namespace culprit::shim
