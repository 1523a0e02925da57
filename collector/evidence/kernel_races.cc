#include "collector/evidence/kernel_races.h"

#include <algorithm>

namespace culprit {
namespace {

using Doubt = std::optional<fact::Race::Doubt>;

constexpr size_t kMostUses = 16;
constexpr size_t kMostPredecessors = 8;

bool Meet(const KernelRaces::Use& a, const KernelRaces::Use& b) {
  return a.address == b.address || b.address - a.address < a.bytes || a.address - b.address < b.bytes;
}

// PyTorch rounds a small request up to 512 bytes, and leaves up to 1 MiB on a large block.
bool IsWhole(const Touch& transfer) {
  constexpr uint64_t kLarge = uint64_t{1} << 20;
  const Object& memory = *transfer.memory;
  return transfer.address == memory.handle && transfer.bytes + (transfer.bytes > kLarge ? kLarge : 512) >= memory.bytes;
}

}  // namespace

bool KernelRaces::IsAwaited(const Use& use) const {
  return model_.state.progress().OrderOf(use.point, nullptr) == Order::kBefore;
}

KernelRaces::Predecessors KernelRaces::TakeFreeRanges(uint64_t begin, uint64_t end) {
  Predecessors found;
  auto at = free_.upper_bound(begin);
  if (at != free_.begin() && std::prev(at)->second.end > begin) --at;
  while (at != free_.end() && at->first < end) {
    FreeRange& range = at->second;
    for (const auto& predecessor : range.predecessors) {
      const bool over = std::ranges::all_of(predecessor->uses, [&](const Use& use) { return IsAwaited(use); });
      if (!over && found.size() < kMostPredecessors && std::ranges::count(found, predecessor) == 0)
        found.push_back(predecessor);
    }
    if (range.end > end) free_[end] = range;
    range.end = begin;
    at = at->first < begin ? std::next(at) : free_.erase(at);
  }
  return found;
}

void KernelRaces::OnBlockMade(const Object& block) {
  // A block from a checkpoint has a past that the trace has dropped.
  const auto& horizon = model_.definitions.horizon;
  const bool is_new = !horizon || block.creation.entered > horizon->time_ns();
  blocks_[block.handle] = {{}, TakeFreeRanges(block.handle, block.end()), 0, is_new ? opaque_work_ : UINT64_MAX};
}

void KernelRaces::OnBlockFreed(const Released& block) {
  auto entry = blocks_.extract(block.handle);
  if (!entry || block.release.api == nullptr) return;
  History& history = entry.mapped();
  std::erase_if(history.uses, [&](const Use& use) { return IsAwaited(use); });
  if (!history.uses.empty()) {
    history.predecessors.insert(
        history.predecessors.begin(),
        std::make_shared<Predecessor>(Predecessor{block, history.first_stream, std::move(history.uses)}));
  }
  if (!history.predecessors.empty()) free_[block.handle] = {block.end(), std::move(history.predecessors)};
}

void KernelRaces::Apply(const Change& change, const CallRef* release) {
  const Object& object = change.object;
  if (!object.IsBlock()) {
    if (!object.traits().addressed || change.fate == Fate::kCreated) return;
    allocations_.erase(object.handle);
    TakeFreeRanges(object.handle, object.end());
  } else if (change.fate == Fate::kCreated) {
    OnBlockMade(object);
  } else {
    OnBlockFreed({object, release != nullptr ? *release : CallRef()});
  }
}

void KernelRaces::Offer(Race race) {
  if (model_.state.blocks_disagree() && race.memory.IsBlock() && !race.doubt) race.doubt = fact::Race::BLOCKS_DISAGREE;
  const auto rank = [](const Race& each) { return std::pair(!each.doubt, each.earlier.call.number); };
  if (!surest_ || rank(race) > rank(*surest_)) surest_ = std::move(race);
}

void KernelRaces::CheckReuse(History& history, const Use& use, const Stream& stream) {
  const GpuProgress progress = model_.state.progress();
  for (const auto& old : history.predecessors) {
    for (const Use& earlier : old->uses) {
      // Two transfers are compared byte by byte elsewhere.
      if ((use.bytes != 0 && earlier.bytes != 0) || progress.OrderOf(earlier.point, &stream) != Order::kUnordered)
        continue;
      const bool on_own_stream = earlier.point.stream == old->own_stream;
      Offer({earlier, use, on_own_stream ? fact::Race::REUSED_BEFORE_ITS_TIME : fact::Race::REUSED_BLOCK,
             use.firm && earlier.firm ? Doubt() : fact::Race::STALE_POINTER, old->block});
    }
  }
  if (use.firm) history.predecessors.clear();
}

void KernelRaces::CheckSharing(const History& history, const Use& use, const Object& memory, const Stream& stream) {
  const GpuProgress progress = model_.state.progress();
  for (const Use& earlier : history.uses) {
    const Writes writes = std::max(earlier.writes, use.writes);
    if (earlier.point.stream == stream.id || (earlier.bytes != 0 && use.bytes != 0) || writes < Writes::kMay ||
        !Meet(earlier, use))
      continue;
    const Stream* other = model_.state.streams().Find(earlier.point.stream);
    const bool by_default =
        other != nullptr && (other->kind == pb::STREAM_KIND_LEGACY) != (stream.kind == pb::STREAM_KIND_LEGACY);
    if ((!memory.IsBlock() && !by_default) || progress.OrderOf(earlier.point, &stream) != Order::kUnordered) continue;
    // A kernel may be given the start of a buffer, and an offset to its own slice.
    const bool by_offset = earlier.kernel == use.kernel ||
                           (history.sliced && (earlier.bytes != 0 ? use : earlier).address == memory.handle);
    const Doubt doubt = !use.firm || !earlier.firm ? fact::Race::STALE_POINTER
                        : by_offset                ? fact::Race::SLICES
                        : writes == Writes::kMay   ? fact::Race::MAY_ONLY_READ
                                                   : Doubt();
    Offer({earlier, use, memory.IsBlock() ? fact::Race::NO_WAIT : fact::Race::DEFAULT_STREAM, doubt, {memory}});
  }
}

void KernelRaces::Remember(History& history, const Use& use) {
  if (history.uses.size() == kMostUses) {
    history.uses[history.replaced++ % kMostUses] = use;
    return;
  }
  const auto same = std::ranges::find_if(history.uses, [&](const Use& each) {
    return each.point.stream == use.point.stream && each.firm == use.firm && each.writes == use.writes &&
           (!use.firm || (each.address == use.address && each.bytes == use.bytes));
  });
  (same != history.uses.end() ? *same : history.uses.emplace_back()) = use;
}

std::optional<KernelRaces::Race> KernelRaces::Add(const Work& work, const Stream& stream) {
  if (touches_.IsOpaque(work)) ++opaque_work_;
  for (const Touch& touch : touches_.Of(work)) {
    const Object& memory = *touch.memory;
    if (!memory.IsBlock() && (touch.in_struct || memory.creation.op() != pb::OP_CREATE)) continue;
    History& history = (memory.IsBlock() ? blocks_ : allocations_)[memory.handle];
    Use use{work.call, work.kernel, {stream.id, work.ticket}, touch.address, touch.bytes, touch.writes, touch.firm};
    const bool is_new = std::exchange(history.new_while, UINT64_MAX) == opaque_work_;
    if (is_new && touch.firm && touch.bytes == 0 && touch.writes != Writes::kNo) use.writes = Writes::kYes;
    if (touch.firm && history.first_stream == 0) history.first_stream = stream.id;
    history.sliced = history.sliced || (touch.bytes != 0 && !IsWhole(touch));
    if (!history.predecessors.empty()) CheckReuse(history, use, stream);
    history.shared = history.shared || (!history.uses.empty() && history.uses.front().point.stream != stream.id);
    if (history.shared && model_.holdings.KindOf(memory) != HeldAs::kReserve)
      CheckSharing(history, use, memory, stream);
    Remember(history, use);
  }
  return std::exchange(surest_, std::nullopt);
}

}  // namespace culprit
