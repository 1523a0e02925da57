// Gives addresses their functions and lines, from the trace where it has them and from the binaries otherwise.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/ingest/definitions.h"
#include "collector/ingest/notes.pb.h"

namespace culprit {

class ElfFile;

class SymbolStore {
 public:
  SymbolStore();
  ~SymbolStore();

  void Load(const fs::path& trace);

  // Adds what was learnt from binaries and sources to the trace, if that is the user's own. Failure is no loss.
  void Save(const fs::path& trace);

  // Always has at least one frame, which may be blank.
  const pb::Location& Locate(const pb::Module& module, uint64_t offset);
  bool HasLines(const pb::Module& module) { return Entry(module).has_lines; }

  // Whether an address of the module was asked for that neither the trace nor this machine could explain.
  bool IsMissing(const pb::Module& module) { return Entry(module).missing; }

  const std::string& SourceLine(const std::string& file, uint32_t line);

  // The lines that begin so, behind their indentation. The trace keeps them, and if it has some the file is not read.
  std::vector<uint32_t> FindLines(const std::string& file, const std::string& start);

 private:
  struct Module {
    std::unordered_map<uint64_t, pb::Location> locations;
    std::shared_ptr<ElfFile> file;  // shared, because that needs no complete type
    bool opened = false;
    bool has_lines = false;
    bool missing = false;
  };

  struct Source {
    std::string text;
    std::vector<size_t> line_starts;
  };

  const Source& ReadSource(const std::string& file);
  Module& Entry(const pb::Module& module) {
    return modules_[module.build_id().empty() ? module.path() : module.build_id()];
  }

  std::map<std::string, Module> modules_;
  std::map<std::pair<std::string, uint32_t>, std::string> lines_;
  std::map<std::string, Source> sources_;  // the files read last
  bool unsaved_ = false;
};

}  // namespace culprit
