// Reads one lane's records, also while it is being written.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/ingest/files.h"

namespace culprit {

struct RawRecord {
  uint32_t kind = 0;  // the field's number in pb::Record
  std::string_view body;
  uint64_t time = 0;  // its own, or that of the last timed record before it
};

class LaneReader {
 public:
  // With `compact`, each chunk that has been read to its end is replaced by a compressed copy.
  LaneReader(fs::path folder, uint32_t lane, bool compact, std::vector<std::string>& damage)
      : folder_(std::move(folder)), lane_(lane), compact_(compact), damage_(damage) {}

  // Asked when a chunk is not there. If the writer has dropped it, that is no damage, and nothing more is read.
  using WasDropped = std::function<bool(uint32_t lane, uint32_t index)>;
  void AskWhenMissing(WasDropped was_dropped) { was_dropped_ = std::move(was_dropped); }

  // Before the first Peek: the chunks before this one have been dropped.
  void StartAt(uint32_t index) { index_ = index; }
  [[nodiscard]] uint32_t lane() const { return lane_; }

  // The next record, or null if there is none yet. It stays the next one until Pop.
  const RawRecord* Peek() { return has_record_ || Decode() || Refill() ? &record_ : nullptr; }
  void Pop() { has_record_ = false; }

  // The writer is gone: judges what is left over, and compacts the last chunk.
  void Close();

 private:
  bool Decode();
  bool Refill();
  bool Load();
  bool LoadCompacted();
  bool SkipToLaterChunk();
  void Compact();
  void Report(std::string_view what);
  [[nodiscard]] fs::path Path(uint32_t index, bool compacted) const;

  fs::path folder_;
  uint32_t lane_;
  bool compact_;
  std::vector<std::string>& damage_;
  WasDropped was_dropped_;

  struct Chunk {
    std::string payload;
    size_t position = 0;
    uint32_t checksum = 0;
    uint64_t time = 0;
    bool found = false;
    bool absent = false;  // at the last look
    bool compacted = false;
    bool finished = false;
    bool damaged = false;
  };
  uint32_t index_ = 0;
  Chunk chunk_;
  RawRecord record_;
  bool has_record_ = false;
};

}  // namespace culprit
