#include "collector/evidence/suspects.h"

#include <algorithm>

#include "collector/evidence/blame.h"
#include "collector/report/invariant.h"

namespace culprit {
namespace {

constexpr size_t kMaxRelated = 2000;

}  // namespace

void Suspects::Add(const ProcessModel& model, const Frontier& frontier, const GpuProgress& progress) {
  if (frontier.running.empty() && frontier.not_started == 0 && frontier.finished == 0) return;
  streams.push_back(Status(model, frontier));
  for (const Work* work : frontier.running) {
    const size_t before = list.size();
    const Graph* graph = work->graph.get();
    const bool has_markers =
        graph != nullptr && graph->captured && std::ranges::any_of(graph->branches, GpuProgress::HasMarkers);
    for (const Stream& branch : graph != nullptr ? std::span(graph->branches) : std::span<const Stream>()) {
      const std::optional<Frontier> seen = has_markers ? progress.FrontierInGraph(branch) : std::nullopt;
      const Frontier nodes = seen ? *seen : GpuProgress::AllRemembered(branch);
      for (const Work* node : nodes.running) {
        list.push_back({*node, *work, seen.has_value(), JudgePointers(model, *node, work->call)});
      }
    }
    // A graph that was built or changed by hand may hold work that the trace does not show.
    if (graph == nullptr || !graph->captured || list.size() == before) {
      list.push_back({*work, std::nullopt, false, JudgePointers(model, *work, work->call)});
    }
  }
}

Finding Suspects::Accuse(const ProcessModel& model, Kind kind) const {
  Invariant(!list.empty());
  const Suspect& first = list.front();
  const bool at_node = AccusesNode();
  const Work& enqueued = first.Enqueued();
  Finding finding = Blame(model, kind, Severity::kError, at_node ? first.work : enqueued);
  finding.exact = list.size() == 1;
  finding.streams = streams;
  if (list.size() == 1) finding.kernel = KernelName(model, first.work.kernel);
  if (finding.launch) finding.launch->stream = enqueued.stream;

  if (first.replay && at_node) finding.related.push_back(Relate(model, Role::kReplay, enqueued.call));
  uint64_t last_replay = enqueued.call.number;
  for (const Suspect& suspect : list) {
    if (finding.related.size() >= kMaxRelated) break;
    if (std::exchange(last_replay, suspect.Enqueued().call.number) != suspect.Enqueued().call.number) {
      finding.related.push_back(Relate(model, Role::kSuspect, suspect.Enqueued().call, suspect.Enqueued().kernel));
    }
    if (suspect.replay && (&suspect != &first || !at_node)) {
      finding.related.push_back(Relate(model, Role::kCaptured, suspect.work.call, suspect.work.kernel));
    }
  }
  return finding;
}

fact::Suspects Suspects::Facts(const ProcessModel& model) const {
  fact::Suspects facts;
  if (list.empty()) return facts;
  const Suspect& first = list.front();
  const Work& enqueued = first.Enqueued();
  facts.set_count(list.size());
  *facts.mutable_first() = Mention(model, first.work);
  facts.set_first_is_replay(first.work.call.op() == pb::OP_GRAPH_LAUNCH);
  facts.set_first_in_replay(first.replay.has_value());
  facts.set_in_one_replay(enqueued.call.op() == pb::OP_GRAPH_LAUNCH && std::ranges::all_of(list, [&](const Suspect& s) {
                            return s.Enqueued().call.number == enqueued.call.number;
                          }));
  facts.set_all_run_code(std::ranges::all_of(list, [](const Suspect& s) { return s.Enqueued().RunsCode(); }));
  if (!AccusesNode()) *facts.mutable_replay() = Mention(model, enqueued);
  facts.set_ordinal(enqueued.ordinal);
  facts.set_launches(model.state.launches());
  for (const StreamStatus& status : streams) {
    if (status.stream.id() == enqueued.stream) *facts.mutable_stream() = status.stream;
  }
  for (const fact::Pointer& pointer : first.pointers.odd) *facts.add_odd_pointers() = pointer;
  facts.set_points_into_pool(first.pointers.into_pool);
  return facts;
}

}  // namespace culprit
