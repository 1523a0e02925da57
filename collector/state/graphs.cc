#include "collector/state/graphs.h"

#include <algorithm>

namespace culprit {
namespace {

// After an edit the recorded arguments may no longer be the graph's, and must accuse nobody.
std::shared_ptr<Graph> WithoutArguments(const Graph& original) {
  auto graph = std::make_shared<Graph>(original);
  graph->captured = false;
  for (Stream& branch : graph->branches) {
    for (uint64_t ticket = branch.work.first(); ticket < branch.work.end(); ++ticket) {
      Work& node = *branch.work.Find(ticket);
      node.arguments.clear();
      node.destination = node.source = 0;
    }
  }
  return graph;
}

}  // namespace

void Graphs::JoinCapture(uint64_t capture, uint32_t stream) {
  std::vector<uint32_t>& parts = captures_[capture];
  if (std::ranges::find(parts, stream) == parts.end()) parts.push_back(stream);
}

Graph& Graphs::Writable(uint64_t handle, uint64_t call) {
  Entry& entry = graphs_.try_emplace(handle, Entry{std::make_shared<Graph>(), call}).first->second;
  if (entry.graph.use_count() > 1) entry.graph = std::make_shared<Graph>(*entry.graph);
  return *entry.graph;
}

void Graphs::EndCapture(uint64_t capture, const Call& call, Streams& streams) {
  std::vector<Stream> branches;
  for (const uint32_t part : captures_[capture]) branches.push_back(streams.Extract(part));
  captures_.erase(capture);
  if (!call.Succeeded() || call.fields.handle() == 0) return;
  if (!call.fields.implicit()) graphs_.erase(call.fields.handle());
  Graph& graph = Writable(call.fields.handle(), call.number);
  graph.captured = !call.fields.implicit();
  for (Stream& branch : branches) graph.branches.push_back(std::move(branch));
}

std::shared_ptr<Graph> Graphs::Contents(uint64_t handle) const {
  const auto found = graphs_.find(handle);
  if (found == graphs_.end()) return std::make_shared<Graph>();
  const Entry& entry = found->second;
  return entry.made < last_blind_edit_ ? WithoutArguments(*entry.graph) : entry.graph;
}

void Graphs::Apply(const Call& call) {
  const uint64_t handle = call.fields.handle();
  const bool executable = call.api->resource() == pb::RESOURCE_GRAPH_EXEC || call.op() == pb::OP_UPDATE_EXEC;
  auto& table = executable ? executables_ : graphs_;
  if (call.op() == pb::OP_CREATE || call.op() == pb::OP_UPDATE_EXEC) {
    table[handle] = {Contents(call.fields.source()), call.number};
  } else if (call.op() == pb::OP_RELEASE) {
    // Another thread may have been given the handle since this call was entered.
    if (const auto found = table.find(handle); found != table.end() && found->second.made < call.number)
      table.erase(found);
  } else if (call.op() == pb::OP_ADD_NODE) {
    const std::shared_ptr<Graph> child = call.fields.source() != 0 ? Contents(call.fields.source()) : nullptr;
    Graph& graph = Writable(handle, call.number);
    graph.captured = false;
    if (graph.branches.empty() || graph.branches.back().id != 0) graph.branches.emplace_back();
    WorkQueue& nodes = graph.branches.back().work;
    if (child == nullptr) nodes.Claim(nodes.end())->Describe(call);
    if (child == nullptr) return;
    child->ForEachNode([&](const Work& node) {
      const uint64_t ticket = nodes.end();
      (*nodes.Claim(ticket) = node).ticket = ticket;
    });
  } else if (const auto found = executables_.find(handle); found == executables_.end()) {
    last_blind_edit_ = call.number;
  } else if (!std::exchange(found->second.edited, true)) {
    found->second.graph = WithoutArguments(*found->second.graph);
  }
}

std::shared_ptr<const Graph> Graphs::Executable(uint64_t handle) const {
  const auto found = executables_.find(handle);
  return found != executables_.end() ? found->second.graph : nullptr;
}

}  // namespace culprit
