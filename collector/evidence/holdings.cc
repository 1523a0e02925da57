#include "collector/evidence/holdings.h"

#include <algorithm>

namespace culprit {
namespace {

bool TakesDeviceMemory(const Object& object) {
  const bool only_addresses = object.resource == pb::RESOURCE_ADDRESS_RANGE || object.resource == pb::RESOURCE_MAPPING;
  return object.bytes != 0 && !only_addresses && !object.IsHostMemory() && !object.creation.api->imported();
}

}  // namespace

HeldAs Holdings::KindOf(const Object& object) const {
  if (object.IsBlock()) return HeldAs::kBlock;
  if (described_segments_.contains(object.creation.number)) return HeldAs::kReserve;
  const Site& site = sites_.Of(object.creation);
  if (object.pooled() || !site.installed() || site.handle_creation || site.without_pool) return HeldAs::kAllocation;
  return site.in_tensor_pool && definitions_.sources.tensors() == pb::TENSORS_RECORDED ? HeldAs::kReserve
                                                                                       : HeldAs::kUnseenPool;
}

void Holdings::Apply(const Change& change, uint64_t time) {
  const Object& object = change.object;
  if (!TakesDeviceMemory(object)) return;
  const bool alive = change.fate == Fate::kCreated;
  // Any pool but PyTorch's is known for one only by its first block.
  const Object* segment =
      alive && object.block_of == Object::Pool::kDescribed ? state_.memory().AllocationAt(object.handle) : nullptr;
  if (segment != nullptr && segment->creation.op() == pb::OP_CREATE && TakesDeviceMemory(*segment) &&
      KindOf(*segment) != HeldAs::kReserve) {
    Count(*segment, KindOf(*segment), false, time);
    described_segments_.insert(segment->creation.number);
    Count(*segment, HeldAs::kReserve, true, time);
    // So far the whole segment has passed for a holder.
    Gpu& gpu = gpus_[state_.DeviceOf(segment->context)];
    if (gpu.peak.time >= segment->creation.entered) gpu.peak_bytes -= std::min(gpu.peak_bytes, segment->bytes);
  }
  Count(object, KindOf(object), alive, time);
  if (!alive && !object.IsBlock()) described_segments_.erase(object.creation.number);
  if (alive) NoteWork(time);
}

void Holdings::Count(const Object& object, HeldAs as, bool alive, uint64_t time) {
  Gpu& gpu = gpus_[state_.DeviceOf(object.context)];
  const auto [entry, is_new] = gpu.tallies.at(static_cast<size_t>(as)).try_emplace(object.creation.stack.Key());
  Tally& tally = entry->second;
  if (is_new) tally.now = {object.creation, as};
  Amount& amount = tally.now.amount;
  if (!alive && (amount.count == 0 || amount.bytes < object.bytes)) return;  // only in a damaged trace
  const std::array<uint64_t, 2> marks = {gpu.peak.serial, last_work_.serial};
  for (size_t moment = 0; moment < marks.size(); ++moment) {
    if (std::exchange(tally.saved_for.at(moment), marks.at(moment)) != marks.at(moment))
      tally.saved.at(moment) = amount;
  }
  amount = alive ? Amount{amount.count + 1, amount.bytes + object.bytes}
                 : Amount{amount.count - 1, amount.bytes - object.bytes};
  last_change_ = time;
  if (as == HeldAs::kReserve) return;
  gpu.bytes += alive ? object.bytes : -object.bytes;
  if (gpu.bytes > gpu.peak_bytes) {
    gpu.peak_bytes = gpu.bytes;
    gpu.peak = {gpu.peak.serial + 1, time};
  }
  if (watcher) watcher({object.creation, as, {1, object.bytes}}, alive, time);
}

std::vector<uint32_t> Holdings::devices() const {
  std::vector<uint32_t> devices;
  devices.reserve(gpus_.size());
  for (const auto& [device, gpu] : gpus_) devices.push_back(device);
  return devices;
}

Holdings::Snapshot Holdings::At(uint32_t device, Moment moment) const {
  const auto gpu = gpus_.find(device);
  if (gpu == gpus_.end()) return {};
  const Mark mark = moment == Moment::kPeak       ? gpu->second.peak
                    : moment == Moment::kLastWork ? last_work_
                                                  : Mark{0, std::max(last_change_, last_work_.time)};
  Snapshot snapshot{mark.time};
  for (const auto& tallies : gpu->second.tallies) {
    for (const auto& [stack, tally] : tallies) {
      Holding holding = tally.now;
      const auto index = static_cast<size_t>(moment);
      if (moment != Moment::kNow && tally.saved_for.at(index) == mark.serial) holding.amount = tally.saved.at(index);
      if (holding.as == HeldAs::kReserve) {
        snapshot.reserved += holding.amount.bytes;
      } else if (holding.amount.count != 0) {
        snapshot.holdings.push_back(std::move(holding));
      }
    }
  }
  std::ranges::sort(snapshot.holdings, {}, [](const Holding& each) {
    return std::tuple(~each.amount.bytes, each.creation.number, each.creation.entered);
  });
  return snapshot;
}

std::vector<Holder> Holdings::ByLine(const std::vector<Holding>& holdings) const {
  std::vector<Holder> holders;
  std::map<std::pair<HeldAs, uint32_t>, size_t> places;
  for (const Holding& holding : holdings) {
    const uint32_t line = holding.as == HeldAs::kUnseenPool ? 0 : sites_.Of(holding.creation).id;
    const auto [place, is_new] = places.try_emplace({holding.as, line}, holders.size());
    if (is_new) holders.push_back({{holding.creation, holding.as}});
    Holder& holder = holders[place->second];
    holder.amount = {holder.amount.count + holding.amount.count, holder.amount.bytes + holding.amount.bytes};
    if (holding.amount.bytes > holder.most_of_one_stack.bytes) holder.most_of_one_stack = holding.amount;
  }
  std::ranges::stable_sort(holders, std::greater(), [](const Holder& holder) { return holder.amount.bytes; });
  return holders;
}

}  // namespace culprit
