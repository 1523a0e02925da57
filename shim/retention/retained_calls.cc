#include "shim/retention/retained_calls.h"

#include <algorithm>

namespace culprit::shim {
namespace {

using protocol::KeyOf;

void Collect(const RetainedCalls::Kept& call, std::map<uint64_t, RetainedCalls::Kept>& all) {
  std::vector<RetainedCalls::Kept> pending = {call};
  while (!pending.empty()) {
    const RetainedCalls::Kept next = std::move(pending.back());
    pending.pop_back();
    if (next == nullptr || !all.try_emplace(next->order, next).second) continue;
    pending.insert(pending.end(), next->needs.begin(), next->needs.end());
    pending.push_back(next->earlier_reference);
    for (const auto& [key, change] : next->changes) pending.push_back(change);
  }
}

}  // namespace

bool RetainedCalls::Wants(const Api& api) {
  return api.traits().retained || api.Releases(Resource::kGraph) || api.MayEndContext();
}

RetainedCalls::Kept RetainedCalls::Find(Resource resource, uint64_t handle) const {
  const auto found = objects_.find(KeyOf(resource, handle));
  return found != objects_.end() ? found->second : nullptr;
}

void RetainedCalls::Take(const Api& api, const Arguments& arguments, Taken& taken) {
  const auto [begin, end] = protocol::ReleasedKeys(api.resource, arguments.handle, arguments.bytes);
  const std::lock_guard lock(mutex_);
  for (auto at = objects_.lower_bound(begin); at != objects_.end() && at->first < end;) {
    taken.emplace_back(at->first, at->second);
    Kept& object = at->second;
    object = Kept(object->earlier_reference);
    at = object == nullptr ? objects_.erase(at) : std::next(at);
  }
}

void RetainedCalls::Restore(Taken& taken) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, object] : taken) objects_[key] = object;
}

RetainedCalls::Kept& RetainedCalls::NewGraph(uint64_t handle) {
  Kept& graph = objects_[KeyOf(Resource::kGraph, handle)] = std::make_shared<KeptCall>();
  graph->order = ++calls_;
  return graph;
}

// The parent's own calls still reach theirs.
void RetainedCalls::ForgetOwnedGraphs(KeptCall& graph) {
  for (const uint64_t handle : std::exchange(graph.owned_graphs, {})) {
    if (const auto owned = objects_.extract(KeyOf(Resource::kGraph, handle))) ForgetOwnedGraphs(*owned.mapped());
  }
}

void RetainedCalls::EndCapture(const Facts& facts, Kept call) {
  if (auto calls = captures_.extract(facts.capture)) call->needs = std::move(calls.mapped());
  const uint64_t handle = facts.arguments.handle;
  if (handle != facts.captured_graph) objects_.erase(KeyOf(Resource::kGraph, facts.captured_graph));
  if (handle == 0) return;
  Kept graph = handle == facts.captured_graph ? Find(Resource::kGraph, handle) : nullptr;
  if (graph == nullptr) graph = NewGraph(handle);
  graph->needs.push_back(std::move(call));
}

void RetainedCalls::AddToGraph(const Facts& facts, Kept call) {
  const Arguments& arguments = facts.arguments;
  const Kept graph = Find(Resource::kGraph, arguments.handle);
  if (graph == nullptr) return AddChange(facts, std::move(call));
  if (arguments.moved) graph->owned_graphs.push_back(arguments.source);
  if (arguments.list_kind == ListKind::kBodies) {
    for (const uint64_t body : *arguments.list) {
      call->needs.push_back(NewGraph(body));
      graph->owned_graphs.push_back(body);
    }
  }
  graph->needs.push_back(std::move(call));
}

void RetainedCalls::AddChange(const Facts& facts, Kept call) {
  const Arguments& arguments = facts.arguments;
  const Kept executable = Find(Resource::kGraphExec, arguments.handle);
  KeptCall::Changes& changes = executable != nullptr ? executable->changes : blind_changes_;
  changes[{facts.api.op, arguments.node, facts.kernel, arguments.event, arguments.unknowable}] = std::move(call);
}

void RetainedCalls::Add(const Facts& facts, Kept call) {
  const Api& api = facts.api;
  const Arguments& arguments = facts.arguments;
  const std::lock_guard lock(mutex_);
  call->order = ++calls_;
  const bool from_graph = protocol::TraitsOf(api.resource).graph || api.traits().on_graph;
  if (from_graph && arguments.source != 0) call->needs.push_back(Find(Resource::kGraph, arguments.source));

  if (api.op == Op::kEndCapture) {
    EndCapture(facts, std::move(call));
  } else if (facts.capture != 0) {
    // Nodes can be added to a capture's graph before the program is given it.
    if (api.op == Op::kBeginCapture && arguments.handle == 0 && facts.captured_graph != 0)
      NewGraph(facts.captured_graph);
    captures_[facts.capture].push_back(std::move(call));
  } else if (api.op == Op::kCreate) {
    if (arguments.implicit) return;
    Kept& object = objects_[KeyOf(api.resource, arguments.handle)];
    if (protocol::TraitsOf(api.resource).counted) call->earlier_reference = std::move(object);
    object = std::move(call);
  } else if (api.op == Op::kRelease) {
    for (const auto& [key, graph] : facts.taken) {
      graph->needs.push_back(call);  // an executable graph may still need the graph
      ForgetOwnedGraphs(*graph);
    }
  } else if (api.op == Op::kAddNode || api.op == Op::kReorder) {
    AddToGraph(facts, std::move(call));
  } else if (api.traits().on_graph) {
    AddChange(facts, std::move(call));
  }
}

void RetainedCalls::AddReset(uint32_t context, const Kept& call) {
  const std::lock_guard lock(mutex_);
  call->order = ++calls_;
  for (const auto& [key, object] : objects_) {
    if (object->context == context) object->needs.push_back(call);
  }
}

void RetainedCalls::AbandonCapture(uint64_t capture, uint64_t graph) {
  const std::lock_guard lock(mutex_);
  captures_.erase(capture);
  if (const auto made = objects_.extract(KeyOf(Resource::kGraph, graph))) ForgetOwnedGraphs(*made.mapped());
}

uint64_t RetainedCalls::WriteTo(Lane& lane) {
  std::map<uint64_t, Kept> all;
  uint64_t time = 0;
  {
    const std::lock_guard lock(mutex_);
    time = protocol::ClockNs();
    for (const auto& [key, call] : objects_) Collect(call, all);
    for (const auto& [capture, calls] : captures_) {
      for (const Kept& call : calls) Collect(call, all);
    }
    for (const auto& [key, change] : blind_changes_) Collect(change, all);
  }
  lane.BeginThread(0);  // so that the lane exists even if there is nothing to keep
  for (const auto& [order, call] : all) {
    if (call->tape.empty()) continue;
    if (call->tid != lane.tid()) lane.BeginThread(call->tid);
    lane.Replay(call->tape);
  }
  return time;
}

}  // namespace culprit::shim
