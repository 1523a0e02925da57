#include "collector/checks/line_up.h"

#include <algorithm>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr size_t kMaxRelated = 2000;

bool AllInOneReplay(const std::vector<Suspect>& suspects) {
  const Work& first = suspects.front().Enqueued();
  return first.call.op() == pb::OP_GRAPH_LAUNCH &&
         std::ranges::all_of(suspects, [&](const Suspect& s) { return s.Enqueued().call.number == first.call.number; });
}

}  // namespace

void LineUp::Add(const Scene& scene, const Frontier& frontier, const Progress& graph_progress) {
  if (frontier.running.empty() && frontier.not_started == 0 && frontier.finished == 0) return;
  streams.push_back(Status(scene, frontier));
  for (const Work* work : frontier.running) {
    const size_t before = suspects.size();
    const Graph* graph = work->graph.get();
    if (graph != nullptr) {
      const bool marked = graph->captured && graph_progress &&
                          std::ranges::any_of(graph->lanes, [](const Stream& lane) { return lane.marked != 0; });
      const auto add = [&](const Work& node) {
        suspects.push_back({node, *work, marked, JudgePointers(scene, node, work->call)});
      };
      if (!marked) graph->ForEachNode(add);
      for (const Stream& lane : marked ? std::span(graph->lanes) : std::span<const Stream>()) {
        for (const Work* node : FindFrontier(lane, graph_progress, UINT64_MAX).running) add(*node);
      }
    }
    // A graph that was built or changed by hand may hold work that the trace does not show.
    if (graph == nullptr || !graph->captured || suspects.size() == before) {
      suspects.push_back({*work, std::nullopt, false, JudgePointers(scene, *work, work->call)});
    }
  }
}

std::string LineUp::Subject(const Scene& scene) const {
  const Suspect& first = suspects.front();
  if (suspects.size() == 1 && first.work.call.op() != pb::OP_GRAPH_LAUNCH) {
    return WorkName(scene, first.work) + (first.replay ? ", in a graph replay," : "");
  }
  if (AllInOneReplay(suspects)) return "this graph replay";
  const bool launches = std::ranges::all_of(suspects, [](const Suspect& s) { return s.Enqueued().RunsCode(); });
  return Format("one of {} {}", suspects.size(), launches ? "launches" : "operations");
}

Finding LineUp::Accuse(const Scene& scene, Kind kind) const {
  const Suspect& first = suspects.front();
  const bool at_node = !first.replay || (first.marked && suspects.size() == 1);
  const Work& enqueued = first.Enqueued();
  Finding finding = Blame(scene, kind, Severity::kError, at_node ? first.work : enqueued);
  finding.exact = suspects.size() == 1;
  finding.streams = streams;
  if (suspects.size() == 1) finding.kernel = KernelName(scene, first.work.kernel);
  if (finding.launch) finding.launch->stream = enqueued.stream;

  std::vector<std::string> facts;
  if (suspects.size() > 1 && !AllInOneReplay(suspects))
    facts.push_back("shown here: " + WorkName(scene, at_node ? first.work : enqueued));
  if (enqueued.ordinal != 0) facts.push_back(Format("launch {} of {}", enqueued.ordinal, scene.state.launches()));
  if (finding.launch) facts.push_back(Shape(*finding.launch));
  const auto status = std::ranges::find(streams, enqueued.stream, &StreamStatus::stream);
  if (status != streams.end()) facts.push_back(status->name);
  if (!facts.empty()) finding.evidence.push_back(Join(facts, ", "));
  for (const std::string& line : first.pointers.evidence) {
    finding.evidence.push_back(at_node ? line : Format("{}: {}", WorkName(scene, first.work), line));
  }

  if (first.replay && at_node) finding.related.push_back(Relate(scene, "replay", enqueued.call));
  uint64_t last_replay = enqueued.call.number;
  for (const Suspect& suspect : suspects) {
    if (finding.related.size() >= kMaxRelated) break;
    if (std::exchange(last_replay, suspect.Enqueued().call.number) != suspect.Enqueued().call.number) {
      finding.related.push_back(Relate(scene, "suspect", suspect.Enqueued().call, suspect.Enqueued().kernel));
    }
    if (suspect.replay && (&suspect != &first || !at_node)) {
      finding.related.push_back(Relate(scene, "captured", suspect.work.call, suspect.work.kernel));
    }
  }
  return finding;
}

}  // namespace culprit
