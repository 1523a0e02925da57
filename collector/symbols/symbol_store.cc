#include "collector/symbols/symbol_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "collector/report/text.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/libraries.h"
#include "shim/protocol/host.h"

namespace culprit {
namespace {

constexpr std::string_view kFilePrefix = "symbols-";
constexpr size_t kMaxSymbolsBytes = size_t{256} << 20;
constexpr size_t kMaxSourceBytes = size_t{16} << 20;
constexpr size_t kMaxLineBytes = 400;

}  // namespace

SymbolStore::SymbolStore() = default;
SymbolStore::~SymbolStore() = default;

void SymbolStore::Load(const fs::path& trace) {
  std::error_code error;
  for (fs::directory_iterator entry(trace, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kFilePrefix)) continue;
    const auto frame = ReadFile(entry->path(), kMaxSymbolsBytes);
    const auto data = frame ? Decompress(*frame, kMaxSymbolsBytes) : std::nullopt;
    pb::Symbols symbols;
    if (!data || !symbols.ParseFromString(*data)) continue;  // what it held is looked up again, or said to be missing
    for (pb::ModuleSymbols& stored : *symbols.mutable_modules()) {
      Module& module = modules_[stored.key()];
      module.has_lines = module.has_lines || stored.has_lines();
      for (pb::Location& location : *stored.mutable_locations()) {
        if (!location.frames().empty()) module.locations.try_emplace(location.offset(), std::move(location));
      }
    }
    for (const pb::SourceLine& line : symbols.lines()) lines_.try_emplace({line.file(), line.line()}, line.text());
  }
}

void SymbolStore::Save(const fs::path& trace) {
  struct stat status {};
  if (!unsaved_ || stat(trace.c_str(), &status) != 0 || status.st_uid != geteuid()) return;
  pb::Symbols symbols;
  for (const auto& [key, module] : modules_) {
    if (module.locations.empty()) continue;
    pb::ModuleSymbols* stored = symbols.add_modules();
    stored->set_key(key);
    stored->set_has_lines(module.has_lines);
    for (const auto& [offset, location] : module.locations) *stored->add_locations() = location;
  }
  for (const auto& [place, text] : lines_) {
    if (text.empty()) continue;
    pb::SourceLine* line = symbols.add_lines();
    line->set_file(place.first);
    line->set_line(place.second);
    line->set_text(text);
  }
  const std::string name = Format("{}{}-{}", kFilePrefix, protocol::HostName(), getpid());
  ReplaceFile(trace / name, Compress(symbols.SerializeAsString()));
}

const pb::Location& SymbolStore::Locate(const pb::Module& module, uint64_t offset) {
  Module& entry = Entry(module);
  if (const auto found = entry.locations.find(offset); found != entry.locations.end()) return found->second;
  if (!std::exchange(entry.opened, true)) {
    // Unpacking the debug files of the system's libraries takes long and never yields the user's line.
    entry.file =
        ElfFile::Open(module.path(), module.build_id(), !libraries::IsSystem(module.path()) || module.executable());
    entry.has_lines = entry.has_lines || (entry.file != nullptr && entry.file->has_lines());
  }
  if (entry.file == nullptr) {
    static const pb::Location* const blank = [] {
      auto* location = new pb::Location;
      location->add_frames();
      return location;
    }();
    entry.missing = true;
    return *blank;
  }
  unsaved_ = true;
  return entry.locations[offset] = entry.file->Locate(offset);
}

const SymbolStore::Source& SymbolStore::ReadSource(const std::string& file) {
  constexpr size_t kKeptFiles = 16;  // a stack's frames go back and forth between a few
  if (const auto found = sources_.find(file); found != sources_.end()) return found->second;
  if (sources_.size() == kKeptFiles) sources_.clear();
  Source& source = sources_[file] = {ReadFile(file, kMaxSourceBytes).value_or(""), {0}};
  for (size_t end = 0; (end = source.text.find('\n', end)) != std::string::npos;) source.line_starts.push_back(++end);
  return source;
}

const std::string& SymbolStore::SourceLine(const std::string& file, uint32_t line) {
  const auto [entry, is_new] = lines_.try_emplace({file, line});
  if (!is_new || line == 0) return entry->second;
  const auto& [text, line_starts] = ReadSource(file);
  if (line > line_starts.size()) return entry->second;
  const size_t start = line_starts[line - 1];
  entry->second = text.substr(start, std::min(text.find_first_of("\r\n", start) - start, kMaxLineBytes));
  unsaved_ = unsaved_ || !entry->second.empty();
  return entry->second;
}

std::vector<uint32_t> SymbolStore::FindLines(const std::string& file, const std::string& start) {
  std::vector<uint32_t> found;
  for (auto known = lines_.lower_bound({file, 0}); known != lines_.end() && known->first.first == file; ++known) {
    if (Trim(known->second).starts_with(start)) found.push_back(known->first.second);
  }
  if (!found.empty()) return found;
  const auto& [text, line_starts] = ReadSource(file);
  for (size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + 1)) {
    const auto line = static_cast<uint32_t>(std::ranges::upper_bound(line_starts, at) - line_starts.begin());
    if (text.find_first_not_of(" \t", line_starts[line - 1]) != at) continue;
    SourceLine(file, line);
    found.push_back(line);
  }
  return found;
}

}  // namespace culprit
