#include "collector/state/objects.h"

#include <array>

namespace culprit {
namespace {

constexpr size_t kRemembered = 16384;
constexpr pb::Resource kMemory = pb::RESOURCE_DEVICE_MEMORY;

bool OutlivesContext(const Object& object) {
  switch (object.resource) {
    case pb::RESOURCE_GRAPH:
    case pb::RESOURCE_MEMORY_POOL:
    case pb::RESOURCE_PHYSICAL_MEMORY:
    case pb::RESOURCE_ADDRESS_RANGE:
    case pb::RESOURCE_MAPPING:
      return true;
    default:
      return false;
  }
}

template <typename Map>
const typename Map::mapped_type* Holding(const Map& map, uint64_t address) {
  auto found = map.upper_bound({kMemory, address});
  if (found == map.begin()) return nullptr;
  --found;
  return found->first.first == kMemory && address < found->second.end() ? &found->second : nullptr;
}

}  // namespace

std::string_view ResourceName(pb::Resource resource) {
  static constexpr std::array<std::string_view, pb::Resource_ARRAYSIZE> kNames = {"",
                                                                                  "stream",
                                                                                  "event",
                                                                                  "device-memory",
                                                                                  "pinned-memory",
                                                                                  "pinned-memory",
                                                                                  "managed-memory",
                                                                                  "virtual-memory",
                                                                                  "virtual-memory",
                                                                                  "virtual-memory",
                                                                                  "array",
                                                                                  "texture",
                                                                                  "surface",
                                                                                  "graph",
                                                                                  "graph-exec",
                                                                                  "memory-pool",
                                                                                  "module",
                                                                                  "ipc-handle",
                                                                                  "external-memory",
                                                                                  "external-semaphore"};
  return kNames[resource];
}

Objects::Key Objects::KeyOf(pb::Resource resource, uint64_t handle) {
  const bool memory = (resource >= kMemory && resource <= pb::RESOURCE_MANAGED_MEMORY) ||
                      resource == pb::RESOURCE_MAPPING || resource == pb::RESOURCE_IPC_HANDLE;
  return {memory ? kMemory : resource, handle};
}

void Objects::BeginRelease(const Call& call) {
  if (releasing_.size() <= call.lane) releasing_.resize(call.lane + 1);
  std::vector<Object>& taken = releasing_[call.lane];
  taken.clear();
  const Key key = KeyOf(call.api->resource(), call.fields.handle());
  // One unmap may cover several mappings.
  const uint64_t span = call.api->resource() == pb::RESOURCE_MAPPING ? std::max<uint64_t>(call.fields.bytes(), 1) : 1;
  for (auto at = live_.lower_bound(key); at != live_.end() && at->first < Key{key.first, key.second + span};) {
    taken.push_back(at->second);
    at = --at->second.references == 0 ? live_.erase(at) : std::next(at);
  }
}

void Objects::EndRelease(const Call& call, std::vector<Change>& changes) {
  if (call.lane >= releasing_.size()) return;
  const bool released = call.fields.result() == 0 || call.fields.result() == protocol::kUnloading;
  for (const Object& object : releasing_[call.lane]) {
    if (!released) {
      live_.insert_or_assign(KeyOf(object.resource, object.handle), object);
    } else if (object.references == 1) {
      changes.push_back({Fate::kReleased, object});
      Remember(object, call);
    }
  }
  releasing_[call.lane].clear();
}

void Objects::Remember(const Object& object, const Call& release) {
  const Key key = KeyOf(object.resource, object.handle);
  // Another thread may have been given the handle, or some of the bytes, before this release returned.
  if (live_.contains(key)) return;
  if (key.first == kMemory) {
    const auto next = live_.lower_bound(key);
    if (MemoryAt(object.handle) != nullptr || (next != live_.end() && next->first < Key{kMemory, object.end()})) return;
    ++memory_releases_;
  }
  released_.insert_or_assign(key, Released{object, release, release.exited});
  history_.emplace_back(key, object.creation.number);
  if (history_.size() <= kRemembered) return;
  const auto oldest = released_.find(history_.front().first);
  if (oldest != released_.end() && oldest->second.creation.number == history_.front().second) released_.erase(oldest);
  history_.pop_front();
}

void Objects::Create(const Call& call, std::vector<Change>& changes) {
  const Object object{call, call.api->resource(), call.fields.handle(), call.fields.bytes(), call.fields.context()};
  const Key key = KeyOf(object.resource, object.handle);
  if (key.first == kMemory) {
    Reveal(object.handle, object.bytes);
  } else {
    released_.erase(key);
  }
  if (object.handle == 0 || call.fields.implicit()) return;
  const auto [entry, is_new] = live_.try_emplace(key, object);
  if (!is_new) {
    if (object.resource == pb::RESOURCE_PHYSICAL_MEMORY || object.resource == pb::RESOURCE_IPC_HANDLE) {
      ++entry->second.references;
      return;
    }
    // The handle is free again, so its last owner was released where the trace could not see it.
    changes.push_back({Fate::kReleased, std::exchange(entry->second, object)});
  }
  changes.push_back({Fate::kCreated, object});
}

void Objects::Reveal(uint64_t address, uint64_t bytes) {
  const Released* first = ReleasedMemoryAt(address);
  const Key end{kMemory, address + std::max<uint64_t>(bytes, 1)};
  auto at = released_.lower_bound({kMemory, first != nullptr ? first->handle : address});
  while (at != released_.end() && at->first < end) at = released_.erase(at);
}

void Objects::Reclaim(uint32_t context, std::vector<Change>& changes) {
  std::erase_if(live_, [&](const auto& entry) {
    const bool gone = entry.second.context == context && !OutlivesContext(entry.second);
    if (gone) changes.push_back({Fate::kReclaimed, entry.second});
    return gone;
  });
  std::erase_if(released_, [&](const auto& entry) { return entry.second.context == context; });
}

const Object* Objects::MemoryAt(uint64_t address) const { return Holding(live_, address); }

const Released* Objects::ReleasedMemoryAt(uint64_t address) const { return Holding(released_, address); }

const Released* Objects::FindReleased(pb::Resource resource, uint64_t handle) const {
  const auto found = released_.find(KeyOf(resource, handle));
  return found != released_.end() ? &found->second : nullptr;
}

}  // namespace culprit
