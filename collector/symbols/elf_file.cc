#include "collector/symbols/elf_file.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "collector/ingest/files.h"
#include "collector/names/signature.h"
#include "collector/symbols/libraries.h"

namespace culprit {
namespace {

template <typename Spans>
const typename Spans::value_type* SpanAt(const Spans& spans, uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, [](const auto& span) { return span.start; });
  return after != spans.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

template <typename Spans>
void Sort(Spans& spans) {
  std::ranges::stable_sort(spans, {}, [](const auto& span) { return span.start; });
}

template <typename Spans, typename What>
void AddRanges(Dwarf_Die* die, const What& what, Spans& spans) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
    if (start > 1 && end > start) spans.push_back({start, end, what});  // the linker moves discarded code to 0 or 1
  }
}

std::string FunctionName(Dwarf_Die* die) {
  Dwarf_Attribute attribute;
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute))) return Demangle(text);
  }
  return {};
}

Dwarf_Word Number(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return value;
}

// The function and the calls inlined into it that hold the address, outermost first.
std::vector<Dwarf_Die> InlineChain(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> chain = {function};
  Dwarf_Die die;
  for (int missing = dwarf_child(&function, &die); missing == 0;) {
    if (dwarf_haspc(&die, address) > 0) {
      if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) chain.push_back(die);
      missing = dwarf_child(&die, &die);
    } else {
      missing = dwarf_siblingof(&die, &die);
    }
  }
  return chain;
}

// A library that was built without -g still has lines for these, if a compiler or an assembler brought them along.
bool IsIncidental(Dwarf_Die* unit) {
  const char* name = dwarf_diename(unit);
  return dwarf_srclang(unit) == DW_LANG_Mips_Assembler || (name != nullptr && libraries::IsCompilersSupport(name));
}

int NoDebugFile(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) {  // NOLINT
  return -1;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& path, const std::string& build_id, bool with_lines) {
  static const Dwfl_Callbacks kWithLines = {dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                            dwfl_offline_section_address};
  static const Dwfl_Callbacks kSymbolsOnly = {dwfl_build_id_find_elf, NoDebugFile, dwfl_offline_section_address};
  unsetenv("DEBUGINFOD_URLS");  // NOLINT(concurrency-mt-unsafe): one thread; reading a trace must not use the network
  if (!Descriptor(path)) return nullptr;
  auto file = std::make_unique<ElfFile>();
  file->session_ = dwfl_begin(with_lines ? &kWithLines : &kSymbolsOnly);
  file->module_ = dwfl_report_elf(file->session_, path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(file->session_, nullptr, nullptr);
  if (file->module_ == nullptr) return nullptr;
  const unsigned char* bits = nullptr;
  GElf_Addr unused = 0;
  const int size = dwfl_module_build_id(file->module_, &bits, &unused);
  if (std::string_view(reinterpret_cast<const char*>(bits), static_cast<size_t>(std::max(size, 0))) != build_id)
    return nullptr;
  file->ReadSymbols();
  if (with_lines) file->ReadUnits();
  return file;
}

// libdwfl's own lookup scans the whole table for each address, which takes milliseconds in a framework's library.
void ElfFile::ReadSymbols() {
  for (int index = 1, count = dwfl_module_getsymtab(module_); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
      symbols_.push_back({address, address + symbol.st_size, name});
    }
  }
  Sort(symbols_);
}

// From the units themselves, because clang writes no .debug_aranges.
void ElfFile::ReadUnits() {
  Dwarf* dwarf = dwfl_module_getdwarf(module_, &dwarf_bias_);
  Unit unit{};
  uint8_t type = 0;
  for (Dwarf_CU* cu = nullptr;
       dwarf != nullptr && dwarf_get_units(dwarf, cu, &cu, nullptr, &type, &unit.lines, &unit.contents) == 0;) {
    if (type != DW_UT_skeleton || unit.contents.addr == nullptr) unit.contents = unit.lines;
    const size_t before = units_.size();
    if (type == DW_UT_compile || type == DW_UT_skeleton) AddRanges(&unit.lines, unit, units_);
    has_lines_ = has_lines_ || (units_.size() != before && !IsIncidental(&unit.lines));
  }
  Sort(units_);
}

// dwarf_getscopes misses the lambdas of a function, whose code lies outside it.
const std::vector<ElfFile::Span<Dwarf_Die>>& ElfFile::Functions(Unit unit) {
  const auto [entry, is_new] = functions_.try_emplace(unit.contents.addr);
  if (!is_new) return entry->second;
  for (std::vector<Dwarf_Die> parents = {unit.contents}; !parents.empty();) {
    Dwarf_Die die = parents.back();
    parents.pop_back();
    for (int missing = dwarf_child(&die, &die); missing == 0; missing = dwarf_siblingof(&die, &die)) {
      if (dwarf_tag(&die) == DW_TAG_subprogram) AddRanges(&die, die, entry->second);
      if (dwarf_haschildren(&die) > 0 && dwarf_tag(&die) != DW_TAG_inlined_subroutine) parents.push_back(die);
    }
  }
  Sort(entry->second);
  return entry->second;
}

void ElfFile::AddSourceFrames(uint64_t address, pb::Location& location) {
  const auto* span = SpanAt(units_, address);
  if (span == nullptr) return;
  Unit unit = span->what;
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&unit.lines, DW_AT_comp_dir, &attribute));
  const auto add = [&](const char* file, Dwarf_Word line) {
    pb::SourceFrame* frame = location.add_frames();
    if (file == nullptr) return;
    frame->set_file((fs::path(directory != nullptr ? directory : "") / file).lexically_normal().string());
    frame->set_line(static_cast<uint32_t>(line));
  };
  Dwarf_Line* row = dwarf_getsrc_die(&unit.lines, address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return;
  add(dwarf_linesrc(row, nullptr, nullptr), static_cast<Dwarf_Word>(line));

  const auto* function = SpanAt(Functions(unit), address);
  Dwarf_Files* files = nullptr;
  if (function == nullptr || dwarf_getsrcfiles(&unit.lines, &files, nullptr) != 0) return;
  std::vector<Dwarf_Die> chain = InlineChain(function->what, address);
  for (auto die = chain.rbegin(); die != chain.rend(); ++die) {
    location.mutable_frames()->rbegin()->set_function(FunctionName(&*die));
    if (std::next(die) == chain.rend()) break;
    add(dwarf_filesrc(files, Number(&*die, DW_AT_call_file), nullptr, nullptr), Number(&*die, DW_AT_call_line));
  }
}

// Without a name, a header's wrapper or a launch stub can still be told by its size and by how it keeps its frame.
void ElfFile::DescribeCode(uint64_t address, pb::Location& location) {
  constexpr unsigned kRbp = 6;
  Dwarf_Addr bias = 0;
  Dwarf_CFI* frames = dwfl_module_eh_cfi(module_, &bias);
  Dwarf_Frame* frame = nullptr;
  if (frames == nullptr || dwarf_cfi_addrframe(frames, address - bias, &frame) != 0) return;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* rule = nullptr;
  size_t length = 0;
  dwarf_frame_info(frame, &start, &end, nullptr);
  const bool unoptimized = dwarf_frame_cfa(frame, &rule, &length) == 0 && length == 1 && rule->number == kRbp;
  location.set_unoptimized(unoptimized);
  location.set_forwarder(end - start <= (unoptimized ? 48 : 12));
  std::free(frame);  // NOLINT(cppcoreguidelines-no-malloc): libdw's
}

pb::Location ElfFile::Locate(uint64_t return_address) {
  const uint64_t address = return_address - 1;
  pb::Location location;
  location.set_offset(return_address);
  AddSourceFrames(address - dwarf_bias_, location);
  if (location.frames().empty()) location.add_frames();
  if (const auto* symbol = SpanAt(symbols_, address)) {
    const std::string name = symbol->what;
    location.mutable_frames()->rbegin()->set_function(Demangle(name.substr(0, name.find_first_of(".@"))));
  } else if (location.frames(0).line() == 0) {
    DescribeCode(address, location);
  }
  return location;
}

}  // namespace culprit
