#include "shim/record/memory_uses.h"

#include <algorithm>
#include <optional>

#include "shim/protocol/addresses.h"
#include "shim/record/instruction.h"

namespace culprit::shim {
namespace {

constexpr uint64_t kSlotBytes = sizeof(uint64_t);

bool IsString(std::string_view bytes) {
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\t' || c == '\r'; };
  return bytes.ends_with('\0') && std::ranges::all_of(bytes.substr(0, bytes.size() - 1), is_text);
}

bool MayBeOverrun(const Cubin::Symbol& symbol) {
  const bool initialized = symbol.section.name == Cubin::kInitializedData;
  return (initialized || symbol.section.name == ".nv.global") && !symbol.name.starts_with("__cudart_") &&
         symbol.entry.st_size > sizeof(uint64_t) && !(initialized && IsString(symbol.Contents()));
}

// The function whose code a section holds, if it holds any.
std::optional<std::string_view> FunctionIn(const Cubin::Section& section) {
  if (!section.name.starts_with(Cubin::kCodePrefix)) return std::nullopt;
  return section.name.substr(Cubin::kCodePrefix.size());
}

// The device function whose address a relocation gives to a variable, or to code that does not call it there.
std::optional<std::string_view> AddressedFunction(const Cubin& cubin, const Cubin::Section& changed, uint64_t offset,
                                                  uint64_t index) {
  const Cubin::Symbol symbol = cubin.SymbolAt(index);
  const std::optional<std::string_view> function = FunctionIn(symbol.section);
  if (changed.name == Cubin::kInitializedData || changed.name == ".nv.constant3") return function;
  const std::optional<std::string_view> user = FunctionIn(changed);
  // Code has its own address to return to, and a kernel's to launch it.
  if (!user || user == function || (symbol.entry.st_other & protocol::kKernelFlag) != 0) return std::nullopt;
  const bool calls =
      cubin.HasKnownInstructions() &&
      Instruction(changed.contents, offset, cubin.Architecture()).operation() == Operation::kCallAbsolute;
  return calls ? std::nullopt : function;
}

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

MemoryUses::MemoryUses(const Cubin& cubin) {
  for (uint64_t index = 0; index < cubin.SymbolCount(); ++index) {
    const Cubin::Symbol symbol = cubin.SymbolAt(index);
    if (MayBeOverrun(symbol)) variables_[index] = {std::string(symbol.name), symbol.entry.st_size};
  }
  std::map<uint64_t, uint64_t> slots;  // with their symbols
  std::set<std::string> addressed;
  ForEachRelocation(cubin, [&](const Cubin::Section& changed, uint64_t offset, uint64_t symbol) {
    if (changed.name == ".nv.constant4") slots[offset / kSlotBytes] = symbol;
    if (changed.name.starts_with(Cubin::kCodePrefix)) NoteUse(cubin, changed, symbol);
    if (const auto function = AddressedFunction(cubin, changed, offset, symbol)) addressed.emplace(*function);
  });
  // No argument shows the device's heap, which gives null when it is full.
  for (const std::string_view function : cubin.FunctionsThatNeed({"malloc", "__cuda_syscall_aligned_malloc"}))
    functions_[std::string(function)].flow.follows = true;
  if (cubin.HasKnownInstructions()) ReadCode(cubin, slots);
  behind_pointers_ = WithCallees(std::move(addressed));
}

void MemoryUses::ReadCode(const Cubin& cubin, const std::map<uint64_t, uint64_t>& slots) {
  for (const Cubin::Section& code : cubin.sections()) {
    if (!code.name.starts_with(Cubin::kCodePrefix)) continue;
    if (const PointerFlow flow = FlowOf(code.contents, cubin.Architecture()); flow != PointerFlow())
      FunctionOf(code).flow |= flow;
    if (variables_.empty() || slots.empty()) continue;
    for (size_t at = 0; at < code.contents.size(); at += protocol::kInstructionBytes) {
      const std::optional<ConstantOperand> operand = Instruction(code.contents, at, cubin.Architecture()).Constant();
      if (!operand || operand->bank != ConstantOperand::kAddressesBank || operand->indexed) continue;
      if (const auto slot = slots.find(operand->offset / kSlotBytes); slot != slots.end())
        NoteUse(cubin, code, slot->second);
    }
  }
}

MemoryUses::Function& MemoryUses::FunctionOf(const Cubin::Section& code) {
  return functions_[std::string(code.name.substr(Cubin::kCodePrefix.size()))];
}

void MemoryUses::NoteUse(const Cubin& cubin, const Cubin::Section& code, uint64_t symbol) {
  if (variables_.contains(symbol)) {
    FunctionOf(code).variables.insert(symbol);
  } else if (const auto callee = FunctionIn(cubin.SymbolAt(symbol).section); callee && callee != FunctionIn(code)) {
    FunctionOf(code).callees.emplace(*callee);
  }
}

std::set<std::string> MemoryUses::WithCallees(std::set<std::string> reached) const {
  for (std::vector<std::string> pending(reached.begin(), reached.end()); !pending.empty();) {
    const auto function = functions_.find(pending.back());
    pending.pop_back();
    if (function == functions_.end()) continue;
    for (const std::string& callee : function->second.callees) {
      if (reached.insert(callee).second) pending.push_back(callee);
    }
  }
  return reached;
}

std::vector<const MemoryUses::Function*> MemoryUses::ReachedFrom(const std::string& kernel) const {
  std::vector<const Function*> found;
  for (const std::string& name : WithCallees({kernel})) {
    if (const auto function = functions_.find(name); function != functions_.end()) found.push_back(&function->second);
  }
  return found;
}

bool MemoryUses::Calls(const std::string& kernel, const std::string& function) const {
  return WithCallees({kernel}).contains(function);
}

bool MemoryUses::IsCalledThroughPointer(const std::string& function) const {
  return behind_pointers_.contains(function);
}

bool MemoryUses::MayRun(const std::string& kernel, const std::function<bool(std::string_view)>& is_sought) const {
  return std::ranges::any_of(behind_pointers_, is_sought) || std::ranges::any_of(WithCallees({kernel}), is_sought);
}

std::vector<MemoryUses::Variable> MemoryUses::VariablesOf(const std::string& kernel) const {
  std::set<uint64_t> used;
  for (const Function* function : ReachedFrom(kernel))
    used.insert(function->variables.begin(), function->variables.end());
  std::vector<Variable> variables;
  variables.reserve(used.size());
  for (const uint64_t symbol : used) variables.push_back(variables_.at(symbol));
  return variables;
}

bool MemoryUses::FollowsPointers(const std::string& kernel) const {
  PointerFlow flow;
  for (const Function* function : ReachedFrom(kernel)) flow |= function->flow;
  return flow.MayFollowKeptPointer();
}

}  // namespace culprit::shim
