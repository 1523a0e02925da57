// Something that a call created, and what became of it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "collector/ingest/call.h"

namespace culprit {

struct Object {
  CallRef creation;  // but for a block, its number tells this object from others with the same handle
  pb::Resource resource = pb::RESOURCE_NONE;
  uint64_t handle = 0;
  uint64_t bytes = 0;
  uint32_t context = 0;
  uint32_t references = 1;

  enum class Pool : uint8_t { kNone, kPyTorch, kDescribed };
  Pool block_of = Pool::kNone;
  bool revealed = false;  // a call told of it, and nobody is to release it

  // Of memory; never before its first byte, whatever size a damaged trace gives.
  [[nodiscard]] uint64_t end() const { return handle + std::min(std::max<uint64_t>(bytes, 1), UINT64_MAX - handle); }
  [[nodiscard]] bool MadeBy(uint64_t time) const { return creation.entered <= time; }
  [[nodiscard]] bool pooled() const { return creation.op() == pb::OP_CREATE && creation.api->asynchronous(); }
  [[nodiscard]] bool OutlivesContext() const { return traits().outlives_context || creation.api->outlives_context(); }
  [[nodiscard]] const protocol::ResourceTraits& traits() const { return TraitsOf(resource); }
  [[nodiscard]] bool IsBlock() const { return block_of != Pool::kNone; }
  [[nodiscard]] bool IsHostMemory() const { return traits().host_memory; }
};

struct Released : Object {
  CallRef release;
  uint64_t released_at = 0;  // when that call returned
  bool reclaimed = false;    // it destroyed the object's context

  [[nodiscard]] bool AliveAt(uint64_t time) const { return MadeBy(time) && released_at > time; }
};

enum class Fate : uint8_t { kCreated, kReleased, kReclaimed };

struct Change {
  Fate fate;
  Object object;
};

}  // namespace culprit
