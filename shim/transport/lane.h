// A sequence of records with one writer at a time. protocol/layout.h describes its files.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shim/protocol/layout.h"
#include "shim/transport/encoder.h"
#include "shim/transport/folder.h"

namespace culprit::shim {

// Copies of records, which can be written again into another lane.
struct TapedRecord {
  uint32_t kind;
  uint64_t time;  // zero for a kind without one
  std::string fields;
};
using Tape = std::vector<TapedRecord>;

class Lane {
 public:
  Lane(Folder& folder, uint32_t id) : folder_(folder), id_(id) {}

  // Writes a record of the given kind. `fields(encoder)` may write `variable_bytes` beside its fixed fields.
  // Returns false, and counts the loss, if there is nowhere to write.
  template <int kLengthBytes = 1, typename Fields>
  [[gnu::always_inline]] bool Write(uint32_t kind, size_t variable_bytes, Fields&& fields) {
    constexpr size_t kFixedBytes = 512;
    if (used_ + variable_bytes + kFixedBytes > capacity_ && !StartChunk(kind, variable_bytes + kFixedBytes))
        [[unlikely]] {
      return Lose();
    }
    Encoder encoder(payload_ + used_);
    encoder.Message<kLengthBytes>(kind, [&] {
      const char* const start = encoder.cursor();
      fields(encoder);
      if (tape_ != nullptr) [[unlikely]]
        Copy(kind, start, encoder.cursor());
    });
    return Commit(encoder.cursor()) || Lose();
  }

  // For a record of a few numbers, in room that an earlier Write asked for and left. It allocates nothing.
  static constexpr size_t kSpareBytes = 64;
  template <typename Fields>
  void WriteInSpareRoom(uint32_t kind, Fields&& fields) {
    Encoder encoder(payload_ + used_);
    if (sizeof(protocol::ChunkHeader) + used_ + kSpareBytes / 2 > file_.size()) {
      Lose();
      return;
    }
    encoder.Message(kind, [&] { fields(encoder); });
    if (!Commit(encoder.cursor())) Lose();
  }

  // As Write, for the kinds whose first field is delta_ns.
  template <int kLengthBytes = 1, typename Fields>
  [[gnu::always_inline]] bool WriteTimed(uint32_t kind, uint64_t time, size_t variable_bytes, Fields&& fields) {
    return Write<kLengthBytes>(kind, variable_bytes, [&](Encoder& encoder) {
      const uint64_t before = std::exchange(time_, std::max(time, time_));
      encoder.Always<3>(1, time_ - before);
      fields(encoder);
    });
  }

  // Some time before a record: its checksum cannot be read until its bytes have reached the cache. Unless this is
  // inlined early, GCC takes it for a function without effect, and drops the call.
  [[gnu::always_inline]] void Prefetch() const {
    __builtin_prefetch(file_.data(), 1);
    for (const uintptr_t ahead : {0, 64, 128})
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(payload_) + used_ + ahead), 1);
  }

  // The records that follow come from this thread.
  void BeginThread(uint32_t tid, std::string_view name = {});

  // From now on a call's records are also added to the tape, unless that is null.
  void CopyTo(Tape* tape) { tape_ = tape; }
  void Replay(const Tape& tape);
  void Close() { file_.Close(); }

  // Any thread may ask these.
  [[nodiscard]] uint32_t id() const { return id_; }
  [[nodiscard]] uint32_t tid() const { return tid_; }
  [[nodiscard]] uint32_t chunk() const { return std::max(chunks_.load(), 1U) - 1; }

 private:
  void Copy(uint32_t kind, const char* start, const char* end);

  [[gnu::noinline, gnu::hot]] bool Commit(const char* end) {
    const size_t start = used_;
    used_ = static_cast<size_t>(end - payload_);
    // Or a later record waits for memory that is in no cache. A launch's record spans several lines.
#pragma GCC unroll 4
    for (const size_t ahead : {256, 320, 384, 448}) __builtin_prefetch(end + ahead, 1);
    checksum_ = protocol::ExtendChecksum(checksum_, payload_ + start, used_ - start);
    header()->commit.store(uint64_t{checksum_} << 32 | used_, std::memory_order_release);
    return file_.mapped() || Publish();
  }

  [[gnu::cold]] bool Publish();

  [[nodiscard]] protocol::ChunkHeader* header() const { return reinterpret_cast<protocol::ChunkHeader*>(file_.data()); }
  [[gnu::cold]] bool StartChunk(uint32_t kind, size_t needed);
  bool Lose();

  Folder& folder_;
  const uint32_t id_;
  MappedFile file_;
  char* payload_ = nullptr;
  size_t capacity_ = 0;
  size_t used_ = 0;
  size_t published_ = 0;
  uint64_t time_ = 0;
  uint32_t checksum_ = 0;
  std::atomic<uint32_t> chunks_ = 0;
  std::atomic<uint32_t> tid_ = 0;
  Tape* tape_ = nullptr;
  uint64_t retry_at_ = 0;
  size_t largest_chunk_ = protocol::kUsualChunkBytes;
  int error_ = 0;
};

}  // namespace culprit::shim
