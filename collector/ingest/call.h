// A call as the collector knows it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shim/protocol/errors.h"
#include "shim/protocol/trace.pb.h"
#include "shim/protocol/traits.h"

namespace culprit {

inline const protocol::ResourceTraits& TraitsOf(pb::Resource resource) {
  return protocol::TraitsOf(static_cast<wire::Resource>(resource));
}

// An open NVTX range.
struct Range {
  std::string name;
  uint64_t serial = 0;  // rises with each range that the process opens
  std::shared_ptr<const Range> outer;
};

struct StackRef {
  uint32_t native = 0;
  uint32_t python = 0;
  bool borrowed = false;  // the Python part is that of another thread, which may be waiting for this one
  uint32_t outer = 0;     // likewise, around a Python part of this thread's own

  [[nodiscard]] uint64_t Key() const {
    return (uint64_t{native} << 32 | python) ^ (borrowed ? uint64_t{1} << 63 : 0) ^ outer * 0x9e3779b97f4a7c15;
  }
};

// The little that is kept of a call once it is over.
struct CallRef {
  const pb::Api* api = nullptr;
  StackRef stack;
  uint32_t tid = 0;
  uint64_t number = 0;   // in the process, from 1
  uint64_t entered = 0;  // on the host's monotonic clock
  std::shared_ptr<const Range> range;
  const std::string* test = nullptr;  // pytest's id; it lasts as long as the reader

  [[nodiscard]] pb::Op op() const { return api->op(); }
  [[nodiscard]] const protocol::OpTraits& traits() const { return protocol::TraitsOf(static_cast<wire::Op>(op())); }
};

struct Call : CallRef {
  uint32_t thread = 0;  // unlike `tid`, never reused
  uint32_t lane = 0;    // a small index, unique among the threads alive
  uint64_t exited = 0;
  bool returned = false;
  pb::Call fields;

  [[nodiscard]] bool Failed() const {
    return protocol::IsFailure(fields.result()) || (fields.result() != 0 && api->must_be_ready());
  }
  [[nodiscard]] bool Succeeded() const { return returned && fields.result() == 0; }
  [[nodiscard]] uint64_t Took() const { return exited - entered; }
  [[nodiscard]] bool IsWork() const { return traits().work; }
  // A transfer of no bytes, or the replay of a graph that holds nothing. CUDA orders it with no other work.
  [[nodiscard]] bool IsEmptyWork() const {
    if (traits().transfer) return fields.has_bytes() && fields.bytes() == 0;
    return op() == pb::OP_GRAPH_LAUNCH && fields.stream() != 0 && fields.ticket() == 0;
  }
  [[nodiscard]] bool IsSync() const { return traits().sync; }
};

// What a pool did. It is no call of CUDA's, and has the number of the last one. Its API is made up: a creation for a
// block that was made or refused, and a release for one that was freed.
struct BlockEvent : CallRef {
  uint32_t thread = 0;
  bool refused = false;
  pb::Block fields;
};

// Receives a process's events in the order of time.
class CallSink {
 public:
  virtual ~CallSink() = default;
  // Otherwise a getter that the shim has written as one record, since it succeeded, is only counted.
  [[nodiscard]] virtual bool WantsGetters() const { return true; }
  virtual void OnEnter(const Call& call) = 0;
  virtual void OnExit(const Call& call) = 0;
  virtual void OnMarker(const pb::Marker& /*marker*/) {}
  virtual void OnBlock(const BlockEvent& /*event*/) {}
  virtual void OnChangedSource(const pb::ChangedSource& /*upload*/) {}
  virtual void OnGpuTime(uint32_t /*correlation*/, uint64_t /*start*/, uint64_t /*end*/) {}
  virtual void OnThreadEnd(uint32_t /*thread*/) {}
};

}  // namespace culprit
