#include "collector/state/lifetimes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "collector/report/invariant.h"

namespace culprit {

void Lifetimes::Add(const Object& object, std::vector<Change>& changes) {
  const auto [entry, is_new] = live_.try_emplace(object.handle, object);
  if (!is_new && object.traits().counted) {
    ++entry->second.references;
    return;
  }
  if (!is_new) changes.push_back({Fate::kReleased, std::exchange(entry->second, object)});
  changes.push_back({Fate::kCreated, object});
}

void Lifetimes::Take(uint64_t begin, uint64_t end, std::vector<Object>& taken) {
  for (auto at = live_.lower_bound(begin); at != live_.end() && at->first < end;) {
    Invariant(at->second.references != 0);
    taken.push_back(at->second);
    at = --at->second.references == 0 ? live_.erase(at) : std::next(at);
  }
}

bool Lifetimes::Remember(const Released& object) {
  const auto next = live_.lower_bound(object.handle);
  if (LiveAt(object.handle) != nullptr || (next != live_.end() && next->first < EndOf(object))) return false;
  released_.insert_or_assign(object.handle, object);
  if (released_.size() > kMaxReleased) ForgetOlderHalf();
  return true;
}

void Lifetimes::ForgetOlderHalf() {
  std::vector<std::pair<uint64_t, uint64_t>> by_age;
  by_age.reserve(released_.size());
  for (const auto& [handle, object] : released_) by_age.emplace_back(object.release.number, handle);
  std::ranges::sort(by_age);
  by_age.resize(by_age.size() / 2);
  for (const auto& [release, handle] : by_age) released_.erase(handle);
  forgotten_ += by_age.size();
}

void Lifetimes::ForgetReleased(uint64_t begin, uint64_t end) {
  const Released* first = ReleasedAt(begin);
  auto at = released_.lower_bound(first != nullptr ? first->handle : begin);
  for (; at != released_.end() && at->first < end; at = released_.erase(at)) Displace(std::move(at->second));
}

void Lifetimes::Displace(Released object) {
  if (!ranged_) return;
  if (displaced_.size() == kMaxDisplaced) {
    recalls_from_ = std::max(recalls_from_, displaced_.front().released_at);
    displaced_.pop_front();
  }
  displaced_.push_back(std::move(object));
}

const Released* Lifetimes::DisplacedAt(uint64_t place, uint64_t time) const {
  for (const Released& object : displaced_ | std::views::reverse) {
    if (object.handle <= place && place < object.end() && object.MadeBy(time)) return &object;
  }
  return nullptr;
}

const Object* Lifetimes::AliveAt(uint64_t place, uint64_t time) const {
  if (const Object* live = LiveAt(place); live != nullptr && live->MadeBy(time)) return live;
  const Released* released = ReleasedAt(place);
  if (released == nullptr || !released->MadeBy(time)) released = DisplacedAt(place, time);
  return released != nullptr && released->AliveAt(time) ? released : nullptr;
}

void Lifetimes::Reclaim(const Call& call, std::vector<Change>& changes) {
  const uint32_t context = call.fields.destroyed_context();
  std::erase_if(released_, [&](const auto& entry) { return entry.second.context == context; });
  std::erase_if(live_, [&](const auto& entry) {
    if (entry.second.context != context || entry.second.OutlivesContext()) return false;
    changes.push_back({Fate::kReclaimed, entry.second});
    Displace({entry.second, call, call.exited, true});
    return true;
  });
}

}  // namespace culprit
