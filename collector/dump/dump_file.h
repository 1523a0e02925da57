// The tables of a GPU core dump, as NVIDIA's cudacoredump.h describes them.
//
// A dump is an ELF file with one section per table. Each section names its parent entry: the parent's section in
// sh_link, and the entry's index in sh_info. Newer drivers append fields to entries, so only the first ones are
// declared.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collector/ingest/files.h"

namespace culprit::dump {

// Section types, less SHT_LOUSER.
enum class Table : uint8_t {
  kCubin = 7,
  kCallers = 8,
  kSms = 11,
  kGrids = 12,
  kBlocks = 13,
  kWarps = 14,
  kThreads = 15,
  kParameters = 18,
};

using Triple = std::array<uint32_t, 3>;

struct Sm {
  static constexpr Table kTable = Table::kSms;
  uint32_t id, padding;
  uint32_t exception, has_error_pc;  // since driver 555
  uint64_t error_pc;
};

struct Grid {
  static constexpr Table kTable = Table::kGrids;
  uint64_t id, context, function, entry_pc;
  std::array<char, 40> unused;
  Triple shape, block_shape;
};

struct Block {
  static constexpr Table kTable = Table::kBlocks;
  uint64_t grid;
  Triple index;
};

struct Warp {
  static constexpr Table kTable = Table::kWarps;
  uint64_t error_pc;
  uint32_t id, valid_lanes, active_lanes, at_breakpoint, has_error_pc;
};

struct Thread {
  static constexpr Table kTable = Table::kThreads;
  uint64_t pc, offset_in_function;
  uint32_t lane;
  Triple index;
  uint32_t exception;
};

struct Caller {
  static constexpr Table kTable = Table::kCallers;
  uint64_t offset_in_function, return_pc;
  uint32_t level;
};

// An entry's place.
struct Place {
  uint32_t section = 0;
  uint32_t index = 0;
  auto operator<=>(const Place&) const = default;
};

struct Section {
  Table table;
  uint64_t offset, size, entry_size;
  Place parent;
};

template <typename Fields>
struct Entry : Fields {
  Place place;
  Place parent;
};

class File {
 public:
  // A file that is missing, damaged or no dump has no sections.
  explicit File(const fs::path& path);

  // Section numbers, of all such tables or of one entry's.
  [[nodiscard]] std::vector<uint32_t> Find(Table table, std::optional<Place> parent = std::nullopt) const;

  [[nodiscard]] std::string Bytes(uint32_t section) const;

  // Fields that an older driver did not write are zero.
  template <typename Fields>
  [[nodiscard]] std::vector<Entry<Fields>> Read(uint32_t number) const {
    const auto section = sections_.find(number);
    if (section == sections_.end() || section->second.table != Fields::kTable) return {};
    const uint64_t stride = section->second.entry_size;
    if (stride < sizeof(uint64_t) || section->second.size / stride > kMaxEntries) return {};
    const std::string bytes = Bytes(number);
    std::vector<Entry<Fields>> entries;
    for (uint32_t i = 0; i < bytes.size() / stride; ++i) {
      Fields fields{};
      bytes.copy(reinterpret_cast<char*>(&fields), std::min<uint64_t>(stride, sizeof fields), i * stride);
      entries.push_back({fields, {number, i}, section->second.parent});
    }
    return entries;
  }

  template <typename Fields>
  [[nodiscard]] std::optional<Entry<Fields>> At(Place place) const {
    const auto entries = Read<Fields>(place.section);
    return place.index < entries.size() ? std::optional(entries[place.index]) : std::nullopt;
  }

  template <typename Fields, typename Test>
  [[nodiscard]] std::optional<Entry<Fields>> First(Test test, std::optional<Place> parent = std::nullopt) const {
    for (const uint32_t section : Find(Fields::kTable, parent)) {
      for (const auto& entry : Read<Fields>(section)) {
        if (test(entry)) return entry;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] Place ParentOf(uint32_t section) const;

 private:
  static constexpr uint64_t kMaxEntries = 1 << 16;

  Descriptor file_;
  std::map<uint32_t, Section> sections_;
};

}  // namespace culprit::dump
