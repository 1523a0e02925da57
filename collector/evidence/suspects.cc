#include "collector/evidence/suspects.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "collector/evidence/occurrence.h"
#include "collector/report/invariant.h"

namespace culprit {
namespace {

constexpr size_t kMaxRelated = 2000;
constexpr size_t kMaxPageableCopies = 4;

// A node's marker does not wait for a graph that the node launched.
std::vector<const Work*> WithLaunchers(const ProcessModel& model, const Frontier& seen, const Frontier& all) {
  std::vector<const Work*> nodes;
  std::ranges::copy_if(all.running, std::back_inserter(nodes), [&](const Work* node) {
    return MayLaunch(model, *node) || std::ranges::binary_search(seen.running, node->ticket, {}, &Work::ticket);
  });
  return nodes;
}

}  // namespace

void Suspects::Add(const ProcessModel& model, const Frontier& frontier, const GpuProgress& progress) {
  if (frontier.running.empty() && frontier.not_started == 0 && frontier.finished == 0) return;
  streams.push_back(Status(model, frontier));
  for (const Work* work : frontier.running) {
    const size_t before = list.size();
    if (work->graph != nullptr) AddNodes(model, *work, progress);
    // A replay stands for whatever of its graph the trace does not show.
    const bool any_node = std::any_of(list.begin() + static_cast<ptrdiff_t>(before), list.end(),
                                      [](const Suspect& s) { return s.work.CanFault(); });
    if (work->graph == nullptr || !work->graph->all_known || !any_node) {
      list.push_back({*work, std::nullopt, false, JudgePointers(model, *work, work->call)});
    }
  }
}

void Suspects::AddNodes(const ProcessModel& model, const Work& replay, const GpuProgress& progress) {
  const Graph& graph = *replay.graph;
  for (const auto& part : graph.parts) {
    const bool markers_count = part->in_ticket_order && !part->markers_garbled && !graph.reordered && !graph.edited;
    const bool has_markers = std::ranges::any_of(part->branches, GpuProgress::HasMarkers);
    for (const Stream& branch : part->branches) {
      const Frontier all = GpuProgress::AllRemembered(branch);
      const std::optional<Frontier> seen =
          markers_count && has_markers ? progress.FrontierInGraph(branch) : std::nullopt;
      for (const Work* node : seen ? WithLaunchers(model, *seen, all) : all.running) {
        if (node->nature == Nature::kInert) continue;
        list.push_back({*node, replay, seen.has_value(),
                        graph.edited ? PointerVerdict() : JudgePointers(model, *node, replay.call), !graph.edited});
        list.back().lacks_markers = markers_count && !has_markers && !MayLaunch(model, *node);
      }
      for (const Work* node : all.running) {
        const bool known = std::ranges::count(pageable_copies, node->call.number, &CallRef::number) != 0;
        if (node->pageable_source && !graph.edited && !known && pageable_copies.size() < kMaxPageableCopies)
          pageable_copies.push_back(node->call);
      }
    }
  }
}

size_t Suspects::Tied() const {
  const auto lower = [&](const Suspect& suspect) { return suspect.rank != list.front().rank; };
  return static_cast<size_t>(std::ranges::find_if(list, lower) - list.begin());
}

bool Suspects::FromOneCall(size_t count) const {
  return std::ranges::all_of(std::span(list).first(count), [&](const Suspect& suspect) {
    return suspect.Enqueued().call.number == list.front().Enqueued().call.number;
  });
}

Finding Suspects::Accuse(const ProcessModel& model, Kind kind) const {
  Invariant(!list.empty());
  const Suspect& first = list.front();
  const bool at_node = AccusesNode();
  const Work& enqueued = first.Enqueued();
  Finding finding = Blame(model, kind, Severity::kError, at_node ? first.work : enqueued);
  finding.exact = list.size() == 1;
  finding.streams = streams;
  if (list.size() == 1 || singled_out) finding.kernel = KernelName(model, first.work.kernel);
  if (finding.launch) finding.launch->stream = enqueued.stream;

  if (first.replay && at_node) finding.related.push_back(Relate(model, Role::kReplay, enqueued.call));
  uint64_t last_replay = enqueued.call.number;
  for (const Suspect& suspect : std::span(list).first(std::min(list.size(), kMaxRelated))) {
    if (std::exchange(last_replay, suspect.Enqueued().call.number) != suspect.Enqueued().call.number) {
      finding.related.push_back(Relate(model, Role::kSuspect, suspect.Enqueued().call, suspect.Enqueued().kernel));
    }
    if (suspect.replay && (&suspect != &first || !at_node)) {
      finding.related.push_back(Relate(model, Role::kCaptured, suspect.work.call, suspect.work.kernel));
    }
  }
  for (const Suspect& suspect : std::span(list).first(Tied() > 1 ? std::min(Tied(), kMaxRelated) : 0)) {
    const Role role = suspect.replay ? Role::kCaptured : Role::kSuspect;
    finding.tied.push_back(Relate(model, role, suspect.work.call, suspect.work.kernel));
  }
  return finding;
}

fact::Suspects Suspects::Facts(const ProcessModel& model) const {
  fact::Suspects facts;
  if (list.empty()) return facts;
  const Suspect& first = list.front();
  const Work& enqueued = first.Enqueued();
  facts.set_count(list.size());
  facts.set_tied(Tied());
  facts.set_partly_listed(list.size() > kMaxRelated);
  facts.set_first_holds(first.work.nature == Nature::kHold);
  *facts.mutable_first() = Mention(model, first.work);
  facts.set_first_is_replay(first.work.call.op() == pb::OP_GRAPH_LAUNCH);
  facts.set_first_in_replay(first.replay.has_value());
  facts.set_in_one_replay(enqueued.call.op() == pb::OP_GRAPH_LAUNCH && FromOneCall(list.size()));
  facts.set_all_run_code(std::ranges::all_of(list, [](const Suspect& s) { return s.Enqueued().RunsCode(); }));
  if (!AccusesNode()) *facts.mutable_replay() = Mention(model, enqueued);
  facts.set_ordinal(enqueued.ordinal);
  facts.set_launches(model.state.launches());
  if (first.current_arguments) DescribeOccurrence(model, first.work, enqueued, facts);
  for (const StreamStatus& status : streams) {
    if (status.stream.id() == enqueued.stream) *facts.mutable_stream() = status.stream;
  }
  for (const fact::Pointer& pointer : first.pointers.odd) *facts.add_odd_pointers() = pointer;
  facts.set_points_into_pool(first.pointers.into_pool);
  return facts;
}

}  // namespace culprit
