#include "collector/ingest/lane_reader.h"

#include <unistd.h>

#include <protozero/pbf_reader.hpp>

#include "collector/report/text.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/wire.h"

namespace culprit {
namespace {

using protocol::ChunkHeader;

bool IsTimed(uint32_t kind) {
  using Kind = wire::Record;
  return kind == Kind::kEnter || kind == Kind::kExit || kind == Kind::kMarker || kind == Kind::kRangeStart ||
         kind == Kind::kRangeEnd || kind == Kind::kGpuTimes || kind == Kind::kBlockMade || kind == Kind::kBlockFreed ||
         kind == Kind::kBlockRefused || kind == Kind::kChangedSource || kind == Kind::kTest;
}

[[gnu::noinline]] std::string_view UnwrapAny(std::string_view records, uint32_t& kind) {
  protozero::pbf_reader reader(records.data(), records.size());
  if (!reader.next() || reader.wire_type() != protozero::pbf_wire_type::length_delimited) throw protozero::exception();
  kind = reader.tag();
  const protozero::data_view body = reader.get_view();
  return {body.data(), body.size()};
}

// The first record's body. Nearly all have a tag and a length of one byte each.
std::string_view Unwrap(std::string_view records, uint32_t& kind) {
  const auto tag = static_cast<uint8_t>(records[0]);
  const size_t length = records.size() > 1 ? static_cast<uint8_t>(records[1]) : 0x80;
  if ((tag & 0x87) != 2 || tag == 2 || length >= 0x80 || length + 2 > records.size()) return UnwrapAny(records, kind);
  kind = tag >> 3;
  return {records.data() + 2, length};
}

}  // namespace

fs::path LaneReader::Path(uint32_t index, bool compacted) const {
  return folder_ / (protocol::ChunkName(lane_, index) + (compacted ? protocol::kCompactedSuffix : ""));
}

void LaneReader::Report(std::string_view what) {
  if (!chunk_.damaged) damage_.push_back(Format("{} {}", protocol::ChunkName(lane_, index_), what));
  chunk_.damaged = true;
}

bool LaneReader::Decode() {
  constexpr char kDeltaTag = 1 << 3;
  if (chunk_.position >= chunk_.payload.size() || chunk_.finished) return false;
  try {
    const std::string_view rest(chunk_.payload.data() + chunk_.position, chunk_.payload.size() - chunk_.position);
    record_.body = Unwrap(rest, record_.kind);
    const char* const end = record_.body.data() + record_.body.size();
    chunk_.position += static_cast<size_t>(end - rest.data());
    if (IsTimed(record_.kind) && record_.body.starts_with(kDeltaTag)) {
      const char* cursor = record_.body.data() + 1;
      record_.time = chunk_.time += protozero::decode_varint(&cursor, end);
      record_.body = {cursor, end};
    }
  } catch (const protozero::exception&) {
    Report("holds a record that cannot be read");
    return chunk_.position = chunk_.payload.size(), false;
  }
  chunk_.finished = record_.kind == wire::Record::kNextChunk;
  return has_record_ = !chunk_.finished;
}

bool LaneReader::LoadCompacted() {
  std::error_code ignored;
  if (!fs::exists(Path(index_, true), ignored)) return false;
  chunk_.found = chunk_.compacted = true;
  chunk_.absent = false;
  const auto frame = ReadFile(Path(index_, true), 2 * protocol::kMaxChunkBytes);
  auto payload = frame ? Decompress(*frame, protocol::kMaxChunkBytes) : std::nullopt;
  if (payload) {
    chunk_.payload = std::move(*payload);
  } else {
    Report("is damaged");
  }
  return true;
}

// Returns whether there is anything new to decode.
bool LaneReader::Load() {
  if (chunk_.compacted || chunk_.damaged) return false;
  const Descriptor file(Path(index_, false));
  if (!file && LoadCompacted()) return true;
  chunk_.absent = !file;
  if (!file) return false;

  struct Header {
    uint32_t magic, version, length, checksum;
    bool operator==(const Header&) const = default;
  } header{};
  static_assert(sizeof header == sizeof(ChunkHeader));
  // The kernel's copy of the commit word need not be atomic, so a mismatch only counts if the header stays the same.
  for (Header previous{0, 0, UINT32_MAX, 0};; previous = header) {
    if (file.ReadAt(0, &header, sizeof header) < sizeof header || (header.magic == 0 && header.length == 0))
      return false;
    chunk_.found = true;
    const size_t known = chunk_.payload.size();
    const uint32_t so_far = known == 0 ? protocol::kChecksumSeed : chunk_.checksum;
    if (header.length == known && header.checksum == so_far) return false;
    const size_t length = std::clamp<size_t>(header.length, known, protocol::kMaxChunkBytes);
    chunk_.payload.resize(length);
    const size_t got = file.ReadAt(sizeof header + known, &chunk_.payload[known], length - known);
    const uint32_t checksum = protocol::ExtendChecksum(so_far, &chunk_.payload[known], got);
    const bool sound = header.magic == ChunkHeader::kMagic && header.version <= protocol::kFormatVersion;
    if (sound && known + got == header.length && checksum == header.checksum) {
      chunk_.checksum = checksum;
      return true;
    }
    if (header == previous) {
      chunk_.payload.resize(known + got);
      Report(known + got < header.length ? "is cut short" : "is damaged");
      return true;
    }
    chunk_.payload.resize(known);
  }
}

bool LaneReader::SkipToLaterChunk() {
  constexpr uint32_t kLargestGap = 8;
  std::error_code ignored;
  for (uint32_t index = index_ + 1; index <= index_ + kLargestGap; ++index) {
    if (fs::exists(Path(index, false), ignored) || fs::exists(Path(index, true), ignored)) {
      index_ = index;
      chunk_ = {};
      return true;
    }
  }
  return false;
}

bool LaneReader::Refill() {
  for (;;) {
    if (chunk_.finished) {
      Compact();
      ++index_;
      chunk_ = {};
    }
    if (Load()) {
      if (Decode()) return true;
      continue;
    }
    if (chunk_.absent && was_dropped_ && was_dropped_(lane_, index_)) return false;
    if (!chunk_.found && index_ > 0) Report("is missing");
    if (chunk_.found && chunk_.absent) Report("was removed while it was being written");
    if (!chunk_.damaged || !SkipToLaterChunk()) return false;
  }
}

void LaneReader::Compact() {
  if (!compact_ || chunk_.compacted || chunk_.damaged || !chunk_.found) return;
  if (ReplaceFile(Path(index_, true), Compress(chunk_.payload))) unlink(Path(index_, false).c_str());
  chunk_.compacted = true;
}

void LaneReader::Close() {
  // An empty first chunk is a process that died while making it; a cut one is shorter than any that is ever made.
  const Descriptor first(Path(index_, false));
  const bool unborn = first && first.size() >= protocol::kFirstChunkBytes;
  if (!chunk_.found && !unborn) Report("is missing");
  Compact();
}

}  // namespace culprit
