#include "collector/dump/cubin.h"

#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "collector/names/signature.h"
#include "shim/protocol/addresses.h"
#include "shim/protocol/gpu_launches.h"

namespace culprit {
namespace {

constexpr size_t kMaxInlineDepth = 64;

// One line table, sorted by address.
class Rows {
 public:
  Rows(Dwarf_Lines* lines, size_t count) : lines_(lines), count_(count) {}

  // The address's row and those of the calls through which it was inlined.
  [[nodiscard]] std::vector<Dwarf_Line*> At(uint64_t address) const {
    size_t after = 0;
    for (Dwarf_Addr start = 0; after < count_ && dwarf_lineaddr(Row(after), &start) == 0 && start <= address;) ++after;
    if (after == 0 || EndsSequence(after - 1)) return {};
    size_t first = after - 1;
    while (first > 0 && !EndsSequence(first - 1)) --first;
    std::vector<Dwarf_Line*> chain;
    for (size_t row = after - 1; row < after && chain.size() < kMaxInlineDepth; row = first + CallerOffset(row)) {
      chain.push_back(Row(row));
    }
    return chain;
  }

 private:
  [[nodiscard]] Dwarf_Line* Row(size_t index) const { return dwarf_onesrcline(lines_, index); }

  [[nodiscard]] bool EndsSequence(size_t index) const {
    bool ends = true;
    dwarf_lineendsequence(Row(index), &ends);
    return ends;
  }

  // ptxas counts a caller's row from the start of its sequence, but libdw (0.188) takes it from the start of the table.
  [[nodiscard]] size_t CallerOffset(size_t index) const {
    const Dwarf_Line* caller = dwarf_linecontext(lines_, Row(index));
    size_t offset = 0;
    while (offset < count_ && Row(offset) != caller) ++offset;
    return offset;
  }

  Dwarf_Lines* lines_;
  size_t count_;
};

Frame Describe(Dwarf* dwarf, Dwarf_Line* row, libraries::OwnPatterns own) {
  Frame frame;
  int line = 0;
  if (const char* file = dwarf_linesrc(row, nullptr, nullptr)) frame.file = file;
  if (dwarf_lineno(row, &line) == 0 && line > 0) frame.line = static_cast<uint32_t>(line);
  if (const char* inlined = dwarf_linefunctionname(dwarf, row)) frame.function = SourceName(inlined);
  frame.own = frame.line != 0 && !libraries::IsRuntimeSource(frame.file) &&
              (libraries::IsClaimed(frame.file, own) || !libraries::IsLibrarySource(frame.file));
  return frame;
}

}  // namespace

Cubin::Cubin(std::string image) : image_(std::move(image)) {
  elf_version(EV_CURRENT);
  elf_ = elf_memory(image_.data(), image_.size());
  size_t section_names = 0;
  if (elf_ == nullptr || elf_getshdrstrndx(elf_, &section_names) != 0) return;
  bool has_symbols = false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type == SHT_SYMTAB && !std::exchange(has_symbols, true)) ReadFunctions(section, header.sh_link);
    // No compiler makes these for a GPU; they would have libdw unpack without a limit, or open other files.
    const char* text = elf_strptr(elf_, section_names, header.sh_name);
    const std::string_view name = text != nullptr ? text : "";
    if ((header.sh_flags & SHF_COMPRESSED) != 0 || name.starts_with(".zdebug") || name.starts_with(".gnu")) {
      plain_debug_info_ = false;
    }
  }
}

void Cubin::ReadFunctions(Elf_Scn* table, size_t names) {
  Elf_Data* data = elf_getdata(table, nullptr);
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const char* name = elf_strptr(elf_, names, symbol.st_name);
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || name == nullptr) continue;
    if (protocol::NamesGpuLaunch(name)) launches_kernels_ = true;
    // A function that lazy loading has not come to yet stays at address zero.
    if (symbol.st_value != 0)
      functions_.push_back({name, symbol.st_value, symbol.st_size, (symbol.st_other & protocol::kKernelFlag) != 0});
  }
}

uint64_t Cubin::StartOf(std::string_view function) const {
  const auto found = std::ranges::find(functions_, function, &Function::name);
  return found != functions_.end() ? found->start : 0;
}

std::string Cubin::KernelAt(uint64_t address) const {
  for (const Function& function : functions_) {
    if (function.is_kernel && function.Holds(address)) return std::string(function.name);
  }
  return {};
}

std::vector<Frame> Cubin::SourceFrames(uint64_t address, libraries::OwnPatterns own) const {
  if (!plain_debug_info_) return {};
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(elf_, DWARF_C_READ, nullptr), dwarf_end);
  std::vector<Frame> frames;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* lines = nullptr;
  size_t count = 0;
  for (Dwarf_Off at = 0, next = 0; frames.empty(); at = next) {
    if (dwarf_next_lines(dwarf.get(), at, &next, &unit, nullptr, nullptr, &lines, &count) != 0 || next <= at) break;
    for (Dwarf_Line* row : Rows(lines, count).At(address)) frames.push_back(Describe(dwarf.get(), row, own));
  }
  return frames;
}

// A kernel's private copy of a function is named $KERNEL$SYMBOL, and a specialized one SYMBOL$NUMBER. nvcc puts what is
// static into a namespace for its file.
std::string SourceName(std::string symbol) {
  if (symbol.starts_with('$')) symbol.erase(0, symbol.find('$', 1) + 1);
  std::string name = Demangle(symbol.substr(0, symbol.find('$')));
  const size_t scope = name.find("_INTERNAL_");
  const size_t end = name.find("::", scope);
  const bool leads = end != std::string::npos && (scope == 0 || name[scope - 1] == ' ');  // behind a result's type
  return leads ? name.erase(scope, end + 2 - scope) : name;
}

Frame BestFrame(const std::vector<Frame>& frames) {
  const auto worth = [](const Frame& frame) {
    return std::pair(frame.own, frame.line != 0 && !libraries::IsBuiltInSource(frame.file));
  };
  return frames.empty() ? Frame() : std::ranges::max(frames, {}, worth);
}

std::optional<Frame> Cubin::Locate(uint64_t address, libraries::OwnPatterns own) const {
  const Function* innermost = nullptr;
  for (const Function& function : functions_) {
    if (function.Holds(address) && (innermost == nullptr || function.start > innermost->start)) innermost = &function;
  }
  if (innermost == nullptr) return std::nullopt;
  Frame frame = BestFrame(SourceFrames(address, own));
  if (frame.function.empty()) frame.function = SourceName(std::string(innermost->name));
  frame.offset = address - innermost->start;
  return frame;
}

}  // namespace culprit
