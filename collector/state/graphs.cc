#include "collector/state/graphs.h"

#include <algorithm>
#include <unordered_set>

namespace culprit {
namespace {

void AddEffects(const pb::Call& node, GraphEffects& effects) {
  if (node.node() == pb::NODE_KIND_EVENT_WAIT) effects.awaited_events.insert(node.event());
  if (node.node() == pb::NODE_KIND_EVENT_RECORD) effects.recorded_events.insert(node.event());
  if (node.node() == pb::NODE_KIND_WAIT_SIGNAL) effects.waits_unseen = true;
  if (node.node() == pb::NODE_KIND_HOST || node.node() == pb::NODE_KIND_SIGNAL || node.signals())
    effects.signals = true;
}

void MarkEdited(Graph& graph) {
  graph.edited = true;
  graph.all_known = false;
}

}  // namespace

void Graphs::JoinCapture(const Call& call) {
  const StreamDefinition stream = definitions_.Stream(call.fields.stream());
  const auto [entry, is_new] = captures_.try_emplace(stream.capture, Capture{.begun = call.number});
  std::vector<uint32_t>& streams = entry->second.streams;
  if (std::find(streams.rbegin(), streams.rend(), stream.id) == streams.rend()) streams.push_back(stream.id);
  // Nodes can be added to the graph while it is being captured.
  if (is_new && stream.graph != 0 && call.fields.handle() != stream.graph)
    graphs_[stream.graph] = {.made = call.number};
}

void Graphs::NoteCapturedWait(const Call& call) {
  const auto found = captures_.find(definitions_.Stream(call.fields.stream()).capture);
  if (found != captures_.end()) found->second.effects.awaited_events.insert(call.fields.handle());
}

void Graphs::NoteCaptured(const Call& call) {
  const auto found = captures_.find(definitions_.Stream(call.fields.stream()).capture);
  if (found == captures_.end()) return;
  Capture& capture = found->second;
  GraphEffects& effects = capture.effects;
  const pb::Op op = call.op();
  if (op == pb::OP_RECORD_EVENT && call.fields.external()) effects.recorded_events.insert(call.fields.handle());
  if (op == pb::OP_SIGNAL || op == pb::OP_HOST_FUNCTION || call.fields.signals()) effects.signals = true;
  if (op == pb::OP_WAIT_SIGNAL) effects.waits_unseen = true;
  if (op == pb::OP_UNKNOWN || op == pb::OP_GRAPH_LAUNCH) effects.SetUnknown();
  if (op == pb::OP_REORDER) capture.reordered = true;
  if (call.fields.unknowable()) capture.all_known = false;
}

void Graphs::EndCapture(const Call& call, Streams& streams) {
  const StreamDefinition origin = definitions_.Stream(call.fields.stream());
  auto ended = captures_.extract(origin.capture);
  if (!ended) return;
  const Capture& capture = ended.mapped();
  Graph captured{{std::make_shared<GraphPart>()}, capture.effects, capture.all_known, !capture.all_known};
  GraphPart& part = *captured.parts.front();
  part.in_ticket_order = !capture.reordered;
  for (const uint32_t id : capture.streams) {
    if (part.branches.emplace_back(streams.Extract(id)).work.first() > 1) captured.all_known = false;
  }

  const uint64_t handle = origin.graph != 0 ? origin.graph : call.fields.handle();
  if (!call.Succeeded() || handle == 0) return Release(origin.graph, UINT64_MAX);
  if (origin.graph == 0 && !call.fields.implicit()) graphs_[handle] = {.made = capture.begun};
  if (const auto found = graphs_.find(handle); found != graphs_.end()) {
    found->second.graph.Add(captured);
  } else {
    blind_.last_addition = call.number;  // a body or a child whose handle the trace did not see handed out
  }
}

void Graphs::ApplyBlind(uint64_t made, Graph& graph) const {
  if (made < blind_.last_addition) {
    graph.all_known = false;
    graph.effects.SetUnknown();
  }
  if (made >= blind_.last_edit) return;
  MarkEdited(graph);
  for (const auto& [key, node] : blind_.kernels) {
    if (made < node.call.number) graph.AddNode(node);
  }
  for (const auto& [event, call] : blind_.events) {
    if (made >= call) continue;
    graph.effects.awaited_events.insert(event);
    graph.effects.recorded_events.insert(event);
  }
}

Graph Graphs::Contents(uint64_t handle) const {
  Graph graph;
  const auto root = graphs_.find(handle);
  if (root == graphs_.end()) {
    graph.all_known = false;
    graph.effects.SetUnknown();
    return graph;
  }
  std::vector<const Source*> pending = {&root->second};
  std::unordered_set<const Source*> seen = {&root->second};
  uint64_t oldest = UINT64_MAX;
  while (!pending.empty()) {
    const Source& source = *pending.back();
    pending.pop_back();
    graph.Add(source.graph);
    oldest = std::min(oldest, source.made);
    for (const auto& [inner, made] : source.inner) {
      const auto found = graphs_.find(inner);
      if (found == graphs_.end() || found->second.made != made) {
        graph.all_known = false;
      } else if (seen.insert(&found->second).second) {
        pending.push_back(&found->second);
      }
    }
  }
  graph.DropRepeatedParts();
  ApplyBlind(oldest, graph);
  return graph;
}

void Graphs::AddNode(const Call& call, const Work& node) {
  const pb::Call& fields = call.fields;
  const auto found = graphs_.find(fields.handle());
  if (found == graphs_.end()) {
    blind_.last_addition = call.number;
    return;
  }
  Source& source = found->second;
  AddEffects(fields, source.graph.effects);
  if (fields.unknowable()) MarkEdited(source.graph);
  if (const auto child = graphs_.find(fields.source()); fields.moved() && child != graphs_.end()) {
    source.inner.emplace_back(fields.source(), child->second.made);
  } else if (fields.source() != 0) {
    source.graph.Add(Contents(fields.source()));
  } else {
    if (node.nature == Nature::kUnknown) source.graph.effects.SetUnknown();
    source.graph.AddNode(node);
  }
  for (const uint64_t body : fields.bodies()) {
    if (body == fields.handle()) continue;
    source.inner.emplace_back(body, call.number);
    graphs_[body] = {.made = call.number};
  }
}

void Graphs::Edit(const Call& call, const Work& node) {
  const pb::Call& fields = call.fields;
  const std::pair key(call.stack.Key(), node.kernel);
  const auto found = executables_.find(fields.handle());
  if (found == executables_.end()) {
    blind_.last_edit = call.number;
    if (node.kernel != 0) blind_.kernels.insert_or_assign(key, node);
    if (fields.event() != 0) blind_.events[fields.event()] = call.number;
    return;
  }
  // A program may edit every node before every replay, so only what is new makes a new graph.
  Executable& executable = found->second;
  const bool is_new = executable.edits.insert(key).second;
  if (!is_new && fields.event() == 0 && fields.source() == 0) return;
  Graph graph = *executable.graph;
  MarkEdited(graph);
  AddEffects(fields, graph.effects);
  if (fields.source() != 0 && is_new) graph.Add(Contents(fields.source()));
  if (fields.source() != 0 && !is_new) graph.effects.Add(Contents(fields.source()).effects);
  if (node.kernel != 0 && is_new) graph.AddNode(node);
  executable.graph = std::make_shared<const Graph>(std::move(graph));
}

// Another thread may have been given the handle since the releasing call was entered.
void Graphs::Release(uint64_t handle, uint64_t before) {
  for (std::vector<std::pair<uint64_t, uint64_t>> pending = {{handle, before}}; !pending.empty();) {
    const auto [next, made_by] = pending.back();
    pending.pop_back();
    const auto found = graphs_.find(next);
    if (found == graphs_.end() || found->second.made > made_by) continue;
    pending.insert(pending.end(), found->second.inner.begin(), found->second.inner.end());
    graphs_.erase(found);
  }
}

void Graphs::Apply(const Call& call, const Work& node) {
  const uint64_t handle = call.fields.handle();
  const bool executable = call.api->resource() == pb::RESOURCE_GRAPH_EXEC;
  if (call.op() == pb::OP_ADD_NODE) return AddNode(call, node);
  if (call.op() == pb::OP_EDIT_GRAPH) return Edit(call, node);
  if (call.op() == pb::OP_REORDER) {
    const auto found = graphs_.find(handle);
    if (found != graphs_.end()) found->second.graph.reordered = true;
    if (found == graphs_.end()) blind_.last_edit = call.number;
  } else if (call.op() == pb::OP_UPDATE_EXEC || (call.op() == pb::OP_CREATE && executable)) {
    Executable& made = executables_[handle];
    if (call.op() == pb::OP_CREATE) made = {.made = call.number, .gpu_may_launch = call.fields.unknowable()};
    Graph graph = Contents(call.fields.source());
    for (const auto& part : graph.parts) part->markers_garbled |= made.gpu_may_launch;
    made.graph = std::make_shared<const Graph>(std::move(graph));
    made.edits.clear();
  } else if (call.op() == pb::OP_CREATE) {
    graphs_[handle] = {call.fields.source() != 0 ? Contents(call.fields.source()) : Graph(), call.number};
  } else if (call.op() == pb::OP_RELEASE && !executable) {
    Release(handle, call.number);
  } else if (const auto found = executables_.find(handle); call.op() == pb::OP_RELEASE && found != executables_.end()) {
    if (found->second.made < call.number) executables_.erase(found);
  }
}

Graphs::Executable* Graphs::FindExecutable(uint64_t handle) {
  const auto found = executables_.find(handle);
  return found != executables_.end() ? &found->second : nullptr;
}

}  // namespace culprit
