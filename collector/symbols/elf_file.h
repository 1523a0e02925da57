// The symbols and line information of one ELF file, or of its separate debug file.
#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "collector/ingest/notes.pb.h"

namespace culprit {

class ElfFile {
 public:
  // Null if the file is gone or is another build. Without `with_lines` only symbols are read.
  static std::unique_ptr<ElfFile> Open(const std::string& path, const std::string& build_id, bool with_lines);

  ElfFile() = default;
  ~ElfFile() { dwfl_end(session_); }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  [[nodiscard]] bool has_lines() const { return has_lines_; }
  pb::Location Locate(uint64_t return_address);

 private:
  template <typename What>
  struct Span {
    uint64_t start;
    uint64_t end;
    What what;
  };
  struct Unit {
    Dwarf_Die lines;
    Dwarf_Die contents;  // differs with split DWARF
  };

  void ReadSymbols();
  void ReadUnits();
  const std::vector<Span<Dwarf_Die>>& Functions(Unit unit);
  void AddSourceFrames(uint64_t address, pb::Location& location);
  void DescribeCode(uint64_t address, pb::Location& location);

  Dwfl* session_ = nullptr;
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr dwarf_bias_ = 0;
  bool has_lines_ = false;
  std::vector<Span<const char*>> symbols_;
  std::vector<Span<Unit>> units_;
  std::map<const void*, std::vector<Span<Dwarf_Die>>> functions_;
};

}  // namespace culprit
