#include "collector/ingest/process_reader.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "shim/protocol/layout.h"

namespace culprit {
namespace {

class Discard : public CallSink {
  void OnEnter(const Call& /*call*/) override {}
  void OnExit(const Call& /*call*/) override {}
};

const pb::Api& ApiOfBlock(bool described, bool freed) {
  const auto make = [](const char* name, pb::Op op) {
    pb::Api api;
    api.set_name(name);
    api.set_op(op);
    api.set_resource(pb::RESOURCE_DEVICE_MEMORY);
    return api;
  };
  static const std::array<pb::Api, 4> kApis = {
      make("tensor allocation", pb::OP_CREATE), make("tensor free", pb::OP_RELEASE),
      make("pool allocation", pb::OP_CREATE), make("pool free", pb::OP_RELEASE)};
  return kApis.at((described ? 2 : 0) + (freed ? 1 : 0));
}

}  // namespace

ProcessReader::ProcessReader(fs::path folder, bool compact, WaitsForHelpers waits_for_helpers)
    : folder_(std::move(folder)),
      compact_(compact),
      function_waits_(waits_for_helpers),
      definitions_reader_(folder_, protocol::kDefinitionsLane, compact, damage_) {}

void ProcessReader::ReadDefinitionRecords() {
  while (const RawRecord* record = definitions_reader_.Peek()) {
    if (!definitions_.Add(*record) && !std::exchange(garbled_, true))
      damage_.emplace_back("a definition cannot be read");
    definitions_reader_.Pop();
  }
}

void ProcessReader::ReadDefinitions() {
  ReadDefinitionRecords();
  if (!counts_losses_ && definitions_.process.has_pid()) {
    counts_losses_ = static_cast<bool>(Descriptor(folder_ / protocol::kLossesFile));
  }
  while (lanes_.size() < definitions_.lanes.size()) {
    lanes_.push_back({LaneReader(folder_, definitions_.lanes[lanes_.size()], compact_, damage_)});
    lanes_.back().call.lane = static_cast<uint32_t>(lanes_.size() - 1);
    lanes_.back().reader.AskWhenMissing([this](uint32_t lane, uint32_t index) { return WasDropped(lane, index); });
  }
}

// The writer declares a horizon before it removes what precedes it.
bool ProcessReader::WasDropped(uint32_t lane, uint32_t index) {
  ReadDefinitionRecords();
  if (!definitions_.horizon) return false;
  const auto& starts = definitions_.horizon->starts();
  for (int i = 0; i + 2 < starts.size(); i += 3)
    overtaken_ = overtaken_ || (starts[i] == lane && index < starts[i + 1]);
  return overtaken_;
}

bool ProcessReader::Read(CallSink& sink, uint64_t watermark, uint64_t budget) {
  ReadDefinitions();
  if (!std::exchange(started_, true) && definitions_.horizon) StartAtHorizon(pb::Horizon(*definitions_.horizon), sink);
  const bool wants_getters = sink.WantsGetters();
  using Head = std::pair<uint64_t, size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    if (const RawRecord* record = lanes_[i].reader.Peek()) heads.emplace(record->time, i);
  }
  while (!heads.empty() && heads.top().first <= watermark && !overtaken_) {
    const size_t index = heads.top().second;
    heads.pop();
    const uint64_t limit = heads.empty() ? watermark : std::min(watermark, heads.top().first);
    Lane& lane = lanes_[index];
    while (const RawRecord* record = lane.reader.Peek()) {
      if (record->time > limit) {
        heads.emplace(record->time, index);
        break;
      }
      if (budget-- == 0) return false;
      last_time_ = std::max(last_time_, record->time);
      if (record->kind == pb::Record::kInstant && !wants_getters) {
        ++calls_;
        lane.open = lane.marking = false;
      } else {
        Deliver(lane, *record, sink);
      }
      lane.reader.Pop();
    }
  }
  return true;
}

void ProcessReader::StartAtHorizon(const pb::Horizon& horizon, CallSink& sink) {
  rotated_ = true;
  Lane kept{LaneReader(folder_, horizon.lane(), false, damage_)};
  for (const RawRecord* record = nullptr; (record = kept.reader.Peek()) != nullptr; kept.reader.Pop()) {
    last_time_ = std::max(last_time_, record->time);
    Deliver(kept, *record, sink);
  }
  kept.reader.Close();

  std::map<uint32_t, int> starts;
  for (int i = 0; i + 2 < horizon.starts_size(); i += 3) starts[horizon.starts(i)] = i;
  const uint64_t calls = calls_;
  Discard discard;
  for (Lane& lane : lanes_) {
    if (const auto start = starts.find(lane.reader.lane()); start != starts.end()) {
      lane.reader.StartAt(horizon.starts(start->second + 1));
      lane.call.tid = horizon.starts(start->second + 2);
      lane.call.thread = ++threads_;
    }
    for (const RawRecord* record = nullptr;
         (record = lane.reader.Peek()) != nullptr && record->time < horizon.time_ns(); lane.reader.Pop()) {
      Deliver(lane, *record, discard);
    }
  }
  calls_ = calls;
  for (Lane& lane : lanes_) {
    if (!lane.open) continue;
    lane.call.number = ++calls_;
    sink.OnEnter(lane.call);
  }
}

bool ProcessReader::Merge(google::protobuf::MessageLite& message, const RawRecord& record) {
  if (record.body.empty()) return true;
  const google::protobuf::StringPiece body(record.body.data(), record.body.size());
  if (message.ParseFrom<google::protobuf::MessageLite::kMergePartial>(body)) return true;
  if (!std::exchange(garbled_, true)) damage_.emplace_back("a record cannot be read");
  return false;
}

bool ProcessReader::MergeCall(Lane& lane, const RawRecord& record) {
  if (record.body.empty()) return true;
  lane.only_api = false;
  pb::Call& fields = lane.call.fields;
  const bool had_arguments = !fields.arguments().empty();
  if (!Merge(fields, record)) return false;
  if (!had_arguments && !fields.arguments().empty()) definitions_.RenumberArguments(fields);
  return true;
}

void ProcessReader::Enter(Lane& lane, const RawRecord& record, CallSink& sink) {
  Call& call = lane.call;
  if (!std::exchange(lane.only_api, true)) call.fields.Clear();
  lane.marking = false;
  // Most calls are getters, whose record is a small `api` and nothing else. Those are not worth the parser's set-up.
  constexpr char kApiTag = pb::Call::kApiFieldNumber << 3;
  const bool bare = record.body.size() == 2 && record.body[0] == kApiTag && (record.body[1] & 0x80) == 0;
  call.fields.set_api(bare ? static_cast<uint32_t>(record.body[1]) : 0);
  lane.open = bare || MergeCall(lane, record);
  if (!lane.open) return;
  call.api = &definitions_.Api(call.fields.api());
  call.number = ++calls_;
  call.entered = call.exited = record.time;
  call.returned = false;
  call.stack = {};
  call.test = test_;
  if (const auto& range = ranges_.Innermost(lane.ranges); call.range != range) call.range = range;
  if (!bare) UpdateStack(call);
  sink.OnEnter(call);
}

void ProcessReader::Deliver(Lane& lane, const RawRecord& record, CallSink& sink) {
  Call& call = lane.call;
  switch (record.kind) {
    case pb::Record::kEnter:
      Enter(lane, record, sink);
      break;
    case pb::Record::kInstant:
      Enter(lane, record, sink);
      if (!std::exchange(lane.open, false)) break;
      call.returned = true;
      sink.OnExit(call);
      break;
    case pb::Record::kDetail:
      if (lane.open) MergeCall(lane, record);
      break;
    case pb::Record::kExit:
      if (!std::exchange(lane.open, false) || !MergeCall(lane, record)) break;
      call.exited = std::max(record.time, call.entered);
      call.returned = true;
      lane.marking = call.fields.marking();
      UpdateStack(call);
      sink.OnExit(call);
      break;
    case pb::Record::kMarker:
      lane.marking = false;
      marker_.Clear();
      if (Merge(marker_, record)) sink.OnMarker(marker_);
      break;
    case pb::Record::kThread: {
      pb::Thread thread;
      Merge(thread, record);
      if (call.thread != 0) sink.OnThreadEnd(call.thread);
      waiters_.erase(call.thread);
      call.thread = ++threads_;
      call.tid = thread.tid();
      definitions_.thread_names.erase(call.tid);
      if (thread.has_name()) definitions_.thread_names[call.tid] = thread.name();
      lane.open = lane.marking = false;
      lane.ranges = {};
      break;
    }
    case pb::Record::kGpuTimes: {
      pb::GpuTimes times;
      Merge(times, record);
      for (int i = 0; i + 2 < times.spans_size(); i += 3) {
        sink.OnGpuTime(static_cast<uint32_t>(times.spans(i)), times.spans(i + 1),
                       times.spans(i + 1) + times.spans(i + 2));
      }
      break;
    }
    case pb::Record::kBlockMade:
    case pb::Record::kBlockFreed:
    case pb::Record::kBlockRefused:
      DeliverBlock(lane, record, sink);
      break;
    case pb::Record::kChangedSource:
      if (pb::ChangedSource upload; Merge(upload, record)) sink.OnChangedSource(upload);
      break;
    case pb::Record::kTest:
      if (pb::Range test; Merge(test, record))
        test_ = test.name().empty() ? nullptr : &*tests_.insert(test.name()).first;
      break;
    case pb::Record::kRangeStart:
    case pb::Record::kRangeEnd:
      UpdateRanges(lane, record);
      break;
    default:
      break;
  }
}

void ProcessReader::DeliverBlock(Lane& lane, const RawRecord& record, CallSink& sink) {
  block_.fields.Clear();
  if (!Merge(block_.fields, record)) return;
  block_.api = &ApiOfBlock(block_.fields.described(), record.kind == pb::Record::kBlockFreed);
  block_.refused = record.kind == pb::Record::kBlockRefused;
  block_.tid = lane.call.tid;
  block_.thread = lane.call.thread;
  block_.number = calls_;
  block_.entered = record.time;
  block_.test = test_;
  if (const auto& range = ranges_.Innermost(lane.ranges); block_.range != range) block_.range = range;
  SetStack(block_, block_.thread, {block_.fields.stack(), block_.fields.python_stack()});
  sink.OnBlock(block_);
}

void ProcessReader::UpdateStack(Call& call) {
  if (call.stack.native != call.fields.stack())
    SetStack(call, call.thread, {call.fields.stack(), call.fields.python_stack()});
}

// A thread without Python frames may be working for one that waits in, say, backward().
void ProcessReader::SetStack(CallRef& call, uint32_t thread, StackRef stack) {
  call.stack = stack;
  if (call.stack.python == 0) {
    if (waiters_.size() != 1 || waiters_.begin()->first == thread) return;
    call.stack.python = waiters_.begin()->second.python_stack;
    call.stack.borrowed = true;
    if (call.range == nullptr) call.range = waiters_.begin()->second.range;
    return;
  }
  const auto [waits, is_new] = waits_for_helpers_.try_emplace(call.stack.python, false);
  if (is_new && function_waits_ != nullptr) {
    const auto& frames = definitions_.PythonStack(call.stack.python).frames();
    for (int i = 0; i < frames.size(); i += 2) {
      const pb::PythonCode& code = definitions_.PythonCode(frames[i]);
      waits->second = waits->second || function_waits_(code.file(), code.name());
    }
  }
  if (waits->second) {
    waiters_[thread] = {call.stack.python, call.range};
  } else if (!waiters_.empty()) {
    waiters_.erase(thread);
    if (waiters_.size() == 1) call.stack.outer = waiters_.begin()->second.python_stack;
  }
}

void ProcessReader::UpdateRanges(Lane& lane, const RawRecord& record) {
  pb::Range range;
  if (!Merge(range, record)) return;
  record.kind == pb::Record::kRangeStart ? ranges_.Start(lane.ranges, range) : ranges_.End(lane.ranges, range);
}

void ProcessReader::Close() {
  if (overtaken_) return;
  definitions_reader_.Close();
  // A follower that has read all that it found cannot tell otherwise that the files were taken from under the writer.
  if (counts_losses_ && Descriptor(folder_ / protocol::kLossesFile).size() < sizeof(uint64_t) * protocol::kLastErrno) {
    damage_.emplace_back("files were removed or cut, among them the count of its losses");
  }
  // A lane is announced before its first chunk is made; the process may have died in between, or had no room for it.
  const bool excused = !definitions_.ended || ReadLosses().records != 0;
  for (const uint32_t id : definitions_.lanes) {
    uint32_t magic = 1;
    const std::string first = protocol::ChunkName(id, 0);
    if (const Descriptor file(folder_ / first); file && !excused) file.ReadAt(0, &magic, sizeof magic);
    if (magic == 0) damage_.push_back(first + " holds only zeros");
  }
  for (Lane& lane : lanes_) {
    if (lane.call.thread != 0 || !excused || &lane != &lanes_.back()) lane.reader.Close();
  }
}

std::vector<const Call*> ProcessReader::OpenCalls() const {
  std::vector<const Call*> calls;
  for (const Lane& lane : lanes_) {
    if (lane.open || lane.marking) calls.push_back(&lane.call);
  }
  std::ranges::sort(calls, {}, &Call::number);
  return calls;
}

Losses ProcessReader::ReadLosses() const {
  std::array<uint64_t, protocol::kLossCount> counts{};
  if (const Descriptor file(folder_ / protocol::kLossesFile); file) file.ReadAt(0, counts.data(), sizeof counts);
  return {counts[protocol::kLostCalls] + counts[protocol::kLostDefinitions],
          static_cast<int>(counts[protocol::kLastErrno]), counts[protocol::kDroppedAfterFault]};
}

}  // namespace culprit
