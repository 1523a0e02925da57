#include "collector/evidence/raced_work.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

namespace culprit {
namespace {

constexpr size_t kMostVictims = 4096;
constexpr size_t kMostWork = 2000;
constexpr size_t kMostNodes = 20000;

struct RecentWork {
  std::vector<const Work*> list;  // in the order of the calls
  uint64_t whole_since = 0;       // earlier than this, some is missing
};

uint64_t NumberOf(const Work* work) { return work->call.number; }

RecentWork WorkThrough(const ProcessModel& model, uint64_t last_call) {
  RecentWork recent;
  std::vector<const Work*>& list = recent.list;
  for (const auto& [id, stream] : model.state.streams().all()) {
    if (stream.kind == pb::STREAM_KIND_CAPTURE) continue;
    const size_t oldest = list.size();
    stream.work.ForEach(0, UINT64_MAX, [&](const Work& work) {
      if (work.call.number <= last_call) list.push_back(&work);
    });
    if (stream.work.first() > 1 && list.size() > oldest)
      recent.whole_since = std::max(recent.whole_since, list[oldest]->call.entered);
  }
  std::ranges::sort(list, {}, NumberOf);
  if (list.size() > kMostWork) {
    list.erase(list.begin(), list.end() - kMostWork);
    recent.whole_since = std::max(recent.whole_since, list.front()->call.entered);
  }
  return recent;
}

// The nodes of the newest replays, in the order of their calls. An edited graph's arguments say nothing.
std::map<const Work*, std::vector<const Work*>> NodesOfReplays(const RecentWork& recent) {
  std::map<const Work*, std::vector<const Work*>> replays;
  size_t count = 0;
  for (const Work* work : recent.list | std::views::reverse) {
    if (work->graph == nullptr || work->graph->edited) continue;
    std::vector<const Work*> nodes;
    work->graph->ForEachNode([&](const Work& node) { nodes.push_back(&node); });
    count += nodes.size();
    if (count > kMostNodes) break;
    std::ranges::sort(nodes, {}, NumberOf);
    replays[work] = std::move(nodes);
  }
  return replays;
}

// Whether no node waits for one that a later call made.
bool RunsAsCaptured(const Graph& graph) {
  return graph.parts.size() == 1 && graph.parts.front()->in_ticket_order && !graph.reordered;
}

// Which memory holds what a race may have spoiled, as work after work runs.
class Contents {
 public:
  explicit Contents(uint64_t whole_since) : whole_since_(whole_since) {}

  [[nodiscard]] std::optional<CallRef> RaceBehind(std::span<const Touch> touches) const {
    for (const Touch& touch : touches) {
      if (!touch.firm || IsDestination(touch)) continue;
      if (const auto known = races_.find(KeyOf(touch)); known != races_.end() && known->second) return known->second;
    }
    return std::nullopt;
  }

  // A kernel may write only a part, so nothing but a copy or a memset makes memory sound again.
  void Write(std::span<const Touch> touches, const std::optional<CallRef>& race) {
    for (const Touch& touch : touches) {
      if (!touch.firm) continue;
      const auto [entry, is_new] = races_.try_emplace(KeyOf(touch));
      const bool fills_block = is_new && touch.memory->IsBlock() && !touch.memory->MadeBy(whole_since_);
      const bool writes = touch.writes == Writes::kYes || (touch.writes != Writes::kNo && fills_block);
      if (race ? writes : IsDestination(touch)) entry->second = race;
    }
  }

 private:
  using Key = std::pair<uint64_t, uint64_t>;

  static bool IsDestination(const Touch& touch) { return touch.bytes != 0 && touch.writes == Writes::kYes; }

  // An allocation may be an unseen pool, so there only the very pointer counts.
  static Key KeyOf(const Touch& touch) {
    return {touch.memory->IsBlock() ? touch.memory->handle : touch.address, touch.memory->creation.entered};
  }

  uint64_t whole_since_;
  std::map<Key, std::optional<CallRef>> races_;
};

}  // namespace

void RacedWork::Add(const KernelRaces::Use& earlier, const KernelRaces::Use& later) {
  // Work that writes may read as well, but a mere reader on the other side does it no harm.
  if (earlier.writes != Writes::kYes || later.writes == Writes::kYes)
    victims_.try_emplace(earlier.call.number, later.call);
  if (later.writes != Writes::kYes || earlier.writes == Writes::kYes)
    victims_.try_emplace(later.call.number, later.call);
  while (victims_.size() > kMostVictims) victims_.erase(victims_.begin());
}

void RacedWork::Mark(const ProcessModel& model, std::span<Suspect> suspects) const {
  if (victims_.empty()) return;
  std::map<std::pair<uint64_t, uint64_t>, Suspect*> kernels;  // by the calls that enqueued and that described them
  for (Suspect& suspect : suspects) {
    if (suspect.work.nature == Nature::kKernel)
      kernels[{suspect.Enqueued().call.number, suspect.work.call.number}] = &suspect;
  }
  if (kernels.empty()) return;
  const RecentWork recent = WorkThrough(model, kernels.rbegin()->first.first);
  const auto replays = NodesOfReplays(recent);
  Touches touches(model, Touches::kAsEnqueued);
  Contents contents(recent.whole_since);
  const auto run = [&](const Work& work) {
    const std::vector<Touch>& touched = touches.Of(work);
    const auto victim = victims_.find(work.call.number);
    const std::optional<CallRef> race = victim != victims_.end() ? victim->second : contents.RaceBehind(touched);
    contents.Write(touched, race);
    return race;
  };
  const auto mark = [&](const Work* enqueued, const Work* work, const std::optional<CallRef>& race) {
    if (const auto kernel = kernels.find({NumberOf(enqueued), NumberOf(work)}); kernel != kernels.end())
      kernel->second->race = race;
  };
  for (const Work* work : recent.list) {
    mark(work, work, run(*work));
    const auto replay = replays.find(work);
    if (replay == replays.end()) continue;
    // The tensors in a graph's own pool are not seen, so what one node has read may reach every later one.
    std::optional<CallRef> race;
    for (const Work* node : replay->second) {
      if (const auto own = run(*node); own || !RunsAsCaptured(*work->graph)) race = own;
      mark(work, node, race);
    }
  }
}

}  // namespace culprit
