// The objects that are alive, and the most recently released ones.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "collector/ingest/call.h"

namespace culprit {

// One of kResourceNames.
std::string_view ResourceName(pb::Resource resource);

struct Object {
  CallRef creation;  // its number tells this object from others with the same handle
  pb::Resource resource = pb::RESOURCE_NONE;
  uint64_t handle = 0;
  uint64_t bytes = 0;
  uint32_t context = 0;
  uint32_t references = 1;

  [[nodiscard]] uint64_t end() const { return handle + std::max<uint64_t>(bytes, 1); }
  [[nodiscard]] bool pooled() const { return creation.api->asynchronous(); }
  [[nodiscard]] bool IsHostMemory() const {
    return resource == pb::RESOURCE_PINNED_MEMORY || resource == pb::RESOURCE_REGISTERED_MEMORY;
  }
};

struct Released : Object {
  CallRef release;
  uint64_t released_at = 0;  // when that call returned
};

enum class Fate : uint8_t { kCreated, kReleased, kReclaimed };

struct Change {
  Fate fate;
  Object object;
};

class Objects {
 public:
  // A release takes effect at its call's entry, a creation at its exit.
  void BeginRelease(const Call& call);
  void EndRelease(const Call& call, std::vector<Change>& changes);
  void Create(const Call& call, std::vector<Change>& changes);
  void Reclaim(uint32_t context, std::vector<Change>& changes);

  // The bytes are valid, whatever was there before.
  void Reveal(uint64_t address, uint64_t bytes);

  template <typename Visit>
  void ForEachLive(Visit visit) const {
    for (const auto& [key, object] : live_) visit(object);
  }

  [[nodiscard]] const Object* MemoryAt(uint64_t address) const;
  [[nodiscard]] const Released* ReleasedMemoryAt(uint64_t address) const;
  [[nodiscard]] const Released* FindReleased(pb::Resource resource, uint64_t handle) const;
  [[nodiscard]] bool HasReleasedMemory() const { return memory_releases_ != 0; }

  // Changes whenever the answers of ReleasedMemoryAt may grow.
  [[nodiscard]] uint64_t memory_releases() const { return memory_releases_; }

 private:
  // All that is addressed as memory shares one class, so that it can be searched by address.
  using Key = std::pair<pb::Resource, uint64_t>;
  static Key KeyOf(pb::Resource resource, uint64_t handle);
  void Remember(const Object& object, const Call& release);

  std::map<Key, Object> live_;
  std::map<Key, Released> released_;
  std::deque<std::pair<Key, uint64_t>> history_;  // with the creation's number, oldest first
  std::vector<std::vector<Object>> releasing_;    // by lane
  uint64_t memory_releases_ = 0;
};

}  // namespace culprit
