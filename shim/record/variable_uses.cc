#include "shim/record/variable_uses.h"

#include <algorithm>
#include <optional>

namespace culprit::shim {
namespace {

constexpr uint64_t kSlotBytes = sizeof(uint64_t);

bool IsString(std::string_view bytes) {
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\t' || c == '\r'; };
  return bytes.ends_with('\0') && std::ranges::all_of(bytes.substr(0, bytes.size() - 1), is_text);
}

bool MayBeOverrun(const Cubin::Symbol& symbol) {
  const bool initialized = symbol.section.name == Cubin::kInitializedData;
  if (!initialized && symbol.section.name != ".nv.global") return false;
  return symbol.entry.st_size > sizeof(uint64_t) && !symbol.name.starts_with("__cudart_") &&
         !(initialized && IsString(symbol.Contents()));
}

// The slot of bank 4 that an instruction reads, unless a register selects it.
std::optional<uint64_t> SlotRead(uint64_t word) {
  constexpr uint64_t kLoad = 0xb82;         // LDC
  constexpr uint64_t kUniformLoad = 0x7ac;  // LDCU
  constexpr uint64_t kNoRegister = 0xff;
  const uint64_t opcode = Cubin::OpcodeOf(word);
  const bool has_constant_operand = opcode >> 9 == 3 || opcode >> 9 == 5;
  if (!has_constant_operand || (word >> 54 & 0x1f) != 4) return std::nullopt;
  if ((opcode == kLoad || opcode == kUniformLoad) && (word >> 24 & 0xff) != kNoRegister) return std::nullopt;
  return (word >> (opcode == kUniformLoad ? 37 : 38) & 0xffff) / kSlotBytes;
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

VariableUses::VariableUses(const Cubin& cubin) {
  for (uint64_t index = 0; index < cubin.SymbolCount(); ++index) {
    const Cubin::Symbol symbol = cubin.SymbolAt(index);
    if (MayBeOverrun(symbol)) variables_[index] = {std::string(symbol.name), symbol.entry.st_size};
  }
  if (variables_.empty()) return;
  std::map<uint64_t, uint64_t> slots;  // with their symbols
  ForEachRelocation(cubin, [&](const Cubin::Section& changed, uint64_t offset, uint64_t symbol) {
    if (changed.name == ".nv.constant4") slots[offset / kSlotBytes] = symbol;
    if (changed.name.starts_with(Cubin::kCodePrefix)) NoteUse(cubin, changed, symbol);
  });
  if (slots.empty() || !cubin.HasKnownInstructions()) return;
  for (const Cubin::Section& code : cubin.sections()) {
    if (!code.name.starts_with(Cubin::kCodePrefix)) continue;
    for (size_t at = 0; at < code.contents.size(); at += Cubin::kInstructionBytes) {
      const std::optional<uint64_t> slot = SlotRead(ReadAt<uint64_t>(code.contents, at));
      if (slot && slots.contains(*slot)) NoteUse(cubin, code, slots[*slot]);
    }
  }
}

void VariableUses::NoteUse(const Cubin& cubin, const Cubin::Section& code, uint64_t symbol) {
  const auto user = [&]() -> Function& { return functions_[std::string(code.name.substr(Cubin::kCodePrefix.size()))]; };
  if (variables_.contains(symbol)) {
    user().variables.insert(symbol);
  } else if (const std::string_view home = cubin.SymbolAt(symbol).section.name;
             home.starts_with(Cubin::kCodePrefix) && home != code.name) {
    user().callees.emplace(home.substr(Cubin::kCodePrefix.size()));
  }
}

std::vector<VariableUses::Variable> VariableUses::Of(const std::string& kernel) const {
  std::set<uint64_t> used;
  std::set<std::string> reached = {kernel};
  for (std::vector<std::string> pending = {kernel}; !pending.empty();) {
    const auto function = functions_.find(pending.back());
    pending.pop_back();
    if (function == functions_.end()) continue;
    used.insert(function->second.variables.begin(), function->second.variables.end());
    for (const std::string& callee : function->second.callees) {
      if (reached.insert(callee).second) pending.push_back(callee);
    }
  }
  std::vector<Variable> variables;
  variables.reserve(used.size());
  for (const uint64_t symbol : used) variables.push_back(variables_.at(symbol));
  return variables;
}

}  // namespace culprit::shim
