#include "shim/retention/ledger.h"

#include <algorithm>

namespace culprit::shim {
namespace {

void Collect(const Ledger::Kept& call, std::map<uint64_t, Ledger::Kept>& all) {
  std::vector<Ledger::Kept> pending = {call};
  while (!pending.empty()) {
    const Ledger::Kept next = std::move(pending.back());
    pending.pop_back();
    if (next == nullptr || !all.try_emplace(next->order, next).second) continue;
    pending.insert(pending.end(), next->needs.begin(), next->needs.end());
    pending.insert(pending.end(), {next->update, next->edit});
  }
}

}  // namespace

bool Ledger::Wants(const Api& api) {
  return api.op == Op::kCreate || api.op == Op::kBeginCapture || (api.op >= Op::kReset && api.op <= Op::kUpdateExec) ||
         (api.op == Op::kRelease && api.resource == Resource::kGraph);
}

Ledger::Key Ledger::KeyOf(Resource resource, uint64_t handle) {
  // One function frees both.
  return {resource == Resource::kManagedMemory ? Resource::kDeviceMemory : resource, handle};
}

Ledger::Kept Ledger::Find(Resource resource, uint64_t handle) const {
  const auto found = objects_.find(KeyOf(resource, handle));
  return found != objects_.end() ? found->second : nullptr;
}

void Ledger::Take(const Api& api, const Arguments& arguments, Taken& taken) {
  const uint64_t span = api.resource == Resource::kMapping ? std::max<uint64_t>(arguments.bytes, 1) : 1;
  const Key end = KeyOf(api.resource, arguments.handle + span);
  const std::lock_guard lock(mutex_);
  for (auto at = objects_.lower_bound(KeyOf(api.resource, arguments.handle));
       at != objects_.end() && at->first < end;) {
    taken.emplace_back(at->first, std::move(at->second));
    at = objects_.erase(at);
  }
}

void Ledger::Restore(Taken& taken) {
  const std::lock_guard lock(mutex_);
  objects_.insert(taken.begin(), taken.end());
}

void Ledger::Add(const Api& api, const Arguments& arguments, uint64_t capture, const Taken& taken, Kept call) {
  const std::lock_guard lock(mutex_);
  call->order = ++calls_;
  const bool from_graph = api.resource == Resource::kGraph || api.resource == Resource::kGraphExec ||
                          api.op == Op::kAddNode || api.op == Op::kUpdateExec;
  if (from_graph && arguments.source != 0) call->needs.push_back(Find(Resource::kGraph, arguments.source));

  if (api.op == Op::kEndCapture) {
    if (auto calls = captures_.extract(capture)) call->needs = std::move(calls.mapped());
    if (arguments.implicit) call->needs.push_back(Find(Resource::kGraph, arguments.handle));
    if (arguments.handle != 0) objects_[KeyOf(Resource::kGraph, arguments.handle)] = std::move(call);
  } else if (capture != 0) {
    captures_[capture].push_back(std::move(call));
  } else if (api.op == Op::kCreate) {
    if (!arguments.implicit) objects_[KeyOf(api.resource, arguments.handle)] = std::move(call);
  } else if (api.op == Op::kRelease) {
    for (const auto& [key, graph] : taken)
      graph->needs.push_back(call);  // an executable graph may keep it in the ledger
  } else if (api.op == Op::kAddNode) {
    if (const Kept graph = Find(Resource::kGraph, arguments.handle)) graph->needs.push_back(std::move(call));
  } else if (api.op == Op::kUpdateExec || api.op == Op::kEditGraph) {
    const Kept executable = Find(Resource::kGraphExec, arguments.handle);
    (executable == nullptr      ? blind_edit_
     : api.op == Op::kEditGraph ? executable->edit
                                : executable->update) = std::move(call);
  }
}

void Ledger::AddReset(uint32_t context, const Kept& call) {
  const std::lock_guard lock(mutex_);
  call->order = ++calls_;
  for (const auto& [key, object] : objects_) {
    if (object->context == context) object->needs.push_back(call);
  }
}

void Ledger::AbandonCapture(uint64_t capture) {
  const std::lock_guard lock(mutex_);
  captures_.erase(capture);
}

uint64_t Ledger::WriteTo(Lane& lane) {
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
  lane.BeginThread(0, {});  // so that the lane exists even if there is nothing to keep
  for (const auto& [order, call] : all) {
    if (call->tid != lane.tid()) lane.BeginThread(call->tid, {});
    lane.Replay(call->tape);
  }
  return time;
}

}  // namespace culprit::shim
