#include "shim/transport/lane.h"

#include <algorithm>
#include <cerrno>

#include "shim/protocol/wire.h"

namespace culprit::shim {

bool Lane::StartChunk(size_t needed) {
  constexpr uint64_t kRetryNs = 100'000'000;
  errno = error_;
  if (needed > protocol::kMaxRecordBytes || protocol::ClockNs() < retry_at_) return false;

  size_t bytes = std::clamp(2 * file_.size(), protocol::kFirstChunkBytes, protocol::kMaxChunkBytes);
  while (bytes < needed + sizeof(protocol::ChunkHeader)) bytes *= 2;
  MappedFile next;
  if (!folder_.CreateFile(next, protocol::ChunkName(id_, chunks_), bytes)) {
    error_ = errno;
    retry_at_ = protocol::ClockNs() + kRetryNs;
    return false;
  }
  auto* next_header = reinterpret_cast<protocol::ChunkHeader*>(next.data());
  next_header->version = protocol::kFormatVersion;
  next_header->magic = protocol::ChunkHeader::kMagic;
  next.Publish(0, sizeof *next_header);

  if (payload_ != nullptr) {
    Encoder encoder(payload_ + used_);  // a record never uses all of the room that Write sets aside for it
    encoder.Element(wire::Record::kNextChunk, {});
    if (!Commit(encoder.cursor())) Lose();
    file_.Close();
  }
  file_ = next;
  payload_ = file_.data() + sizeof(protocol::ChunkHeader);
  capacity_ = bytes - sizeof(protocol::ChunkHeader);
  used_ = published_ = time_ = 0;
  checksum_ = protocol::kChecksumSeed;
  ++chunks_;
  return true;
}

bool Lane::Lose() {
  folder_.CountLoss(id_ == protocol::kDefinitionsLane ? protocol::kLostDefinitions : protocol::kLostCalls, errno);
  return false;
}

}  // namespace culprit::shim
