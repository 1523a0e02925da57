#include "collector/state/objects.h"

#include <optional>

#include "shim/protocol/object_key.h"

namespace culprit {
namespace {

// Nothing for what is known by a handle.
std::optional<Level> LevelOf(pb::Resource resource) {
  if (resource == pb::RESOURCE_ADDRESS_RANGE) return Level::kReservation;
  return TraitsOf(resource).addressed ? std::optional(Level::kAllocation) : std::nullopt;
}

}  // namespace

Lifetimes& Objects::SpaceOf(pb::Resource resource) {
  const std::optional<Level> level = LevelOf(resource);
  return level ? memory_.level(*level) : handles_[resource];
}

void Objects::BeginRelease(const Call& call) {
  if (releasing_.size() <= call.lane) releasing_.resize(call.lane + 1);
  releasing_[call.lane].clear();
  const pb::Resource resource = call.api->resource();
  const auto [begin, end] =
      protocol::ReleasedKeys(static_cast<wire::Resource>(resource), call.fields.handle(), call.fields.bytes());
  SpaceOf(resource).Take(begin.handle, end.handle, releasing_[call.lane]);
}

void Objects::EndRelease(const Call& call, std::vector<Change>& changes) {
  if (call.lane >= releasing_.size()) return;
  const bool succeeded = call.fields.result() == 0 || call.fields.result() == protocol::kUnloading;
  for (const Object& object : releasing_[call.lane]) {
    if (!succeeded) SpaceOf(object.resource).Restore(object);
    if (!succeeded || object.references != 1) continue;
    changes.push_back({Fate::kReleased, object});
    const Released released{object, call, call.exited};
    if (const std::optional<Level> level = LevelOf(object.resource)) {
      memory_.Release(*level, released, changes);
    } else {
      handles_[object.resource].Remember(released);
    }
  }
  releasing_[call.lane].clear();
}

void Objects::Create(const Call& call, uint32_t context, std::vector<Change>& changes) {
  const Object object{call, call.api->resource(), call.fields.handle(), call.fields.bytes(), context};
  const bool owned = object.handle != 0 && !call.fields.implicit();
  const std::optional<Level> level = LevelOf(object.resource);
  if (!level) {
    handles_[object.resource].ForgetReleased(object.handle, object.handle + 1);
    if (owned) handles_[object.resource].Add(object, changes);
  } else if (owned) {
    memory_.Add(*level, object, changes);
  } else {
    Reveal(call, object.handle, object.bytes);
  }
}

void Objects::Reveal(const Call& call, uint64_t address, uint64_t bytes) {
  Object range{call, pb::RESOURCE_DEVICE_MEMORY, address, bytes, call.fields.context()};
  range.revealed = true;
  memory_.Reveal(range);
}

void Objects::ApplyBlock(const BlockEvent& event, bool in_capture, std::vector<Change>& changes) {
  Object block{event, pb::RESOURCE_DEVICE_MEMORY, event.fields.address(), event.fields.bytes()};
  block.block_of = event.fields.described() ? Object::Pool::kDescribed : Object::Pool::kPyTorch;
  Lifetimes& blocks = memory_.level(Level::kBlock);
  const bool made = event.op() == pb::OP_CREATE;
  const Object* first = blocks.LiveAt(block.handle);
  // A pool that describes its parts of a tensor would hide that tensor.
  if (first != nullptr && first->block_of != block.block_of) return;

  // A new block ends any that lay there, whose free was lost.
  taken_.clear();
  blocks.Take(first != nullptr && made ? first->handle : block.handle, made ? block.end() : block.handle + 1, taken_);
  for (const Object& freed : taken_) {
    changes.push_back({Fate::kReleased, freed});
    if (!made) memory_.Release(Level::kBlock, {freed, event, event.entered}, changes);
  }
  if (!made) return;
  if (const Object* segment = memory_.AllocationAt(block.handle)) {
    block.context = segment->context;
    if (segment->resource != pb::RESOURCE_MAPPING) block.resource = segment->resource;
  }
  if (in_capture) memory_.GiveToGraph(block.handle, block.end());
  memory_.Add(Level::kBlock, block, changes);
}

void Objects::HandOver(pb::Resource resource, uint64_t handle, std::vector<Change>& changes) {
  std::vector<Object> taken;
  SpaceOf(resource).Take(handle, handle + 1, taken);
  for (const Object& object : taken) changes.push_back({Fate::kReleased, object});
}

uint64_t Objects::forgotten_releases() const {
  uint64_t count = 0;
  for (const Lifetimes& level : memory_.levels()) count += level.forgotten();
  for (const Lifetimes& space : handles_) count += space.forgotten();
  return count;
}

void Objects::Reclaim(const Call& call, std::vector<Change>& changes) {
  memory_.Reclaim(call, changes);
  for (Lifetimes& space : handles_) space.Reclaim(call, changes);
}

const Released* Objects::FindReleased(pb::Resource resource, uint64_t handle) const {
  const std::optional<Level> level = LevelOf(resource);
  const Released* found = (level ? memory_.level(*level) : handles_[resource]).ReleasedAt(handle);
  return found != nullptr && found->handle == handle ? found : nullptr;
}

}  // namespace culprit
