#include "collector/state/graph.h"

#include <unordered_set>

namespace culprit {

void GraphEffects::Add(const GraphEffects& more) {
  awaited_events.insert(more.awaited_events.begin(), more.awaited_events.end());
  recorded_events.insert(more.recorded_events.begin(), more.recorded_events.end());
  signals = signals || more.signals;
  waits_unseen = waits_unseen || more.waits_unseen;
  records_unseen = records_unseen || more.records_unseen;
}

void Graph::Add(const Graph& inner) {
  parts.insert(parts.end(), inner.parts.begin(), inner.parts.end());
  effects.Add(inner.effects);
  all_known = all_known && inner.all_known;
  edited = edited || inner.edited;
  reordered = reordered || inner.reordered;
}

void Graph::AddNode(const Work& node) {
  if (node.nature == Nature::kInert) return;
  const bool own = !parts.empty() && parts.back().use_count() == 1 && parts.back()->branches.size() == 1 &&
                   parts.back()->branches.front().id == 0;
  if (!own) parts.emplace_back(std::make_shared<GraphPart>())->branches.emplace_back();
  WorkQueue& nodes = parts.back()->branches.front().work;
  const uint64_t ticket = nodes.end();
  (*nodes.Claim(ticket) = node).ticket = ticket;
}

void Graph::DropRepeatedParts() {
  std::unordered_set<const GraphPart*> seen;
  const size_t dropped = std::erase_if(parts, [&](const auto& part) { return !seen.insert(part.get()).second; });
  // A child that is there twice writes its markers twice.
  reordered = reordered || dropped != 0;
}

}  // namespace culprit
