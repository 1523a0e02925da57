#include "shim/retention/rotation.h"

#include <algorithm>
#include <vector>

namespace culprit::shim {
namespace {

constexpr uint64_t kStepsPerLimit = 8;

}  // namespace

Rotation::Rotation(uint64_t max_size, Folder& folder, Definitions& definitions, LanePool& lanes,
                   RetainedCalls& retained, LiveBlocks& blocks)
    : folder_(folder),
      definitions_(definitions),
      lanes_(lanes),
      retained_(retained),
      blocks_(blocks),
      limit_(std::max(max_size, protocol::kSmallestMaxSize)),
      due_at_(max_size != 0 ? limit_ / kStepsPerLimit : UINT64_MAX) {
  // The oldest calls go a chunk at a time.
  if (max_size == 0 || max_size >= 256 * protocol::kMaxChunkBytes) folder_.AllowLargeChunks();
}

void Rotation::TakeCheckpoint() {
  Checkpoint& checkpoint = checkpoints_.emplace_back(Checkpoint{++last_lane_});
  lanes_.ForEach([&](const Lane& lane) { checkpoint.starts[lane.id()] = {lane.chunk(), lane.tid()}; });
  Lane lane(folder_, checkpoint.lane);
  checkpoint.time = blocks_.WriteAfter(retained_, lane);
  lane.Close();
}

bool Rotation::DeclareHorizon(const Checkpoint& checkpoint) {
  constexpr size_t kMaxStarts = 8000;  // what fits in a record
  std::vector<uint32_t> starts;
  for (const auto& [lane, start] : checkpoint.starts) starts.insert(starts.end(), {lane, start.chunk, start.tid});
  return checkpoint.starts.size() <= kMaxStarts &&
         definitions_.Write(wire::Record::kHorizon, 5 * starts.size(), [&](Encoder& out) {
           out.Number(wire::Horizon::kTimeNs, checkpoint.time);
           out.Number(wire::Horizon::kLane, checkpoint.lane);
           out.Packed(wire::Horizon::kStarts, starts);
         });
}

void Rotation::Step() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !IsDue()) return;
  if (!faulted_) TakeCheckpoint();
  const uint64_t step = limit_ / kStepsPerLimit;
  due_at_ = folder_.bytes_made() + step;

  // A collector may have compacted the files, so their sizes have to be asked for.
  std::vector<ChunkFile> files = folder_.ListChunks();
  uint64_t used = 0;
  for (const ChunkFile& file : files) used += file.bytes;
  if (faulted_ && used + step > limit_) folder_.Seal();
  // One step is left for what comes next, and another so that the calls before a fault need not go at once.
  while (!faulted_ && used + 2 * step > limit_ && checkpoints_.size() > 1 && DeclareHorizon(checkpoints_.front())) {
    const Checkpoint& horizon = checkpoints_.front();
    std::erase_if(files, [&](const ChunkFile& file) {
      const auto start = horizon.starts.find(file.lane);
      const bool old = start != horizon.starts.end()
                           ? file.index < start->second.chunk
                           : file.lane > protocol::kFirstCheckpointLane && file.lane < horizon.lane;
      if (old && folder_.Remove(file)) used -= file.bytes;
      return old;
    });
    checkpoints_.pop_front();
  }
}

}  // namespace culprit::shim
