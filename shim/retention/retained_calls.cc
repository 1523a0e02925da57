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
    pending.insert(pending.end(), {next->update, next->edit, next->earlier_reference});
  }
}

}  // namespace

bool RetainedCalls::Wants(const Api& api) {
  return api.traits().retained || (api.op == Op::kRelease && api.resource == Resource::kGraph);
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

void RetainedCalls::Add(const Api& api, const Arguments& arguments, uint64_t capture, const Taken& taken, Kept call) {
  const std::lock_guard lock(mutex_);
  call->order = ++calls_;
  const bool from_graph = protocol::TraitsOf(api.resource).graph || api.traits().on_graph;
  if (from_graph && arguments.source != 0) call->needs.push_back(Find(Resource::kGraph, arguments.source));

  if (api.op == Op::kEndCapture) {
    if (auto calls = captures_.extract(capture)) call->needs = std::move(calls.mapped());
    if (arguments.implicit) call->needs.push_back(Find(Resource::kGraph, arguments.handle));
    if (arguments.handle != 0) objects_[KeyOf(Resource::kGraph, arguments.handle)] = std::move(call);
  } else if (capture != 0) {
    captures_[capture].push_back(std::move(call));
  } else if (api.op == Op::kCreate) {
    if (arguments.implicit) return;
    Kept& object = objects_[KeyOf(api.resource, arguments.handle)];
    if (protocol::TraitsOf(api.resource).counted) call->earlier_reference = std::move(object);
    object = std::move(call);
  } else if (api.op == Op::kRelease) {
    for (const auto& [key, graph] : taken) graph->needs.push_back(call);  // an executable graph may still need it
  } else if (api.op == Op::kAddNode) {
    if (const Kept graph = Find(Resource::kGraph, arguments.handle)) graph->needs.push_back(std::move(call));
  } else if (api.op == Op::kUpdateExec || api.op == Op::kEditGraph) {
    const Kept executable = Find(Resource::kGraphExec, arguments.handle);
    (executable == nullptr      ? blind_edit_
     : api.op == Op::kEditGraph ? executable->edit
                                : executable->update) = std::move(call);
  }
}

void RetainedCalls::AddReset(uint32_t context, const Kept& call) {
  const std::lock_guard lock(mutex_);
  call->order = ++calls_;
  for (const auto& [key, object] : objects_) {
    if (object->context == context) object->needs.push_back(call);
  }
}

void RetainedCalls::AbandonCapture(uint64_t capture) {
  const std::lock_guard lock(mutex_);
  captures_.erase(capture);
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
    Collect(blind_edit_, all);
  }
  lane.BeginThread(0);  // so that the lane exists even if there is nothing to keep
  for (const auto& [order, call] : all) {
    if (call->tid != lane.tid()) lane.BeginThread(call->tid);
    lane.Replay(call->tape);
  }
  return time;
}

}  // namespace culprit::shim
