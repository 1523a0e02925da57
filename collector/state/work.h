// GPU work, and the queue in which a stream holds it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "collector/ingest/call.h"
#include "collector/state/clock.h"
#include "collector/state/pieces.h"

namespace culprit {

struct Graph;

// What a piece of work can do.
enum class Nature : uint8_t {
  kKernel,
  kReplay,
  kTransfer,
  kHold,     // a host function or a wait: it can hang, but not fault
  kInert,    // it only takes a place
  kUnknown,  // anything
};

// Something that a stream runs, or a graph's node.
struct Work {
  CallRef call;  // without an API if its record is still to come
  uint32_t stream = 0;
  uint32_t kernel = 0;
  uint64_t ticket = 0;
  uint64_t ordinal = 0;  // among the process's kernel and graph launches, from 1
  uint64_t fence = 0;    // if a marker follows: the last ticket that may lie ahead of that marker
  uint32_t result = 0;
  Nature nature = Nature::kInert;
  bool returned = false;
  bool by_word = false;  // its marker is the driver's progress word
  bool programmatic = false;
  bool clustered = false;
  bool pageable_source = false;  // of a graph's node
  uint16_t missing_bytes = 0;    // by which its packed arguments end too soon
  std::array<uint32_t, 7> shape{};
  std::vector<uint64_t> arguments;  // as in pb::Call
  std::vector<Extent> extents;
  Clock after;  // the work on other streams that it waits for
  std::shared_ptr<const Graph> graph;

  void Describe(const Call& from);

  // The bytes that the grid, or one block of it, covers with one element for each thread.
  [[nodiscard]] double Covered(uint64_t element, bool one_block = false) const;

  [[nodiscard]] bool enqueued() const { return call.api != nullptr && result == 0; }
  [[nodiscard]] bool RunsCode() const { return nature == Nature::kKernel || nature == Nature::kReplay; }
  [[nodiscard]] bool CanFault() const { return nature != Nature::kHold && nature != Nature::kInert; }
};

// A stream's recent work, by ticket. Elements are reused, so a launch allocates nothing.
class WorkQueue {
 public:
  // Makes the element, and any before it, if need be. Null for a ticket that has been dropped.
  Work* Claim(uint64_t ticket);
  void StartAt(uint64_t ticket) { first_ = end_ = ticket; }
  void DropThrough(uint64_t ticket);

  [[nodiscard]] const Work* Find(uint64_t ticket) const {
    return ticket >= first_ && ticket < end_ ? &ring_[ticket & (ring_.size() - 1)] : nullptr;
  }
  Work* Find(uint64_t ticket) {
    return ticket >= first_ && ticket < end_ ? &ring_[ticket & (ring_.size() - 1)] : nullptr;
  }

  // Calls `visit` for the enqueued work with after < ticket <= through.
  template <typename Visit>
  void ForEach(uint64_t after, uint64_t through, Visit visit) const {
    if (after >= end_) return;
    for (uint64_t ticket = std::max(after + 1, first_); ticket < end_ && ticket <= through; ++ticket) {
      if (const Work& work = *Find(ticket); work.enqueued()) visit(work);
    }
  }

  [[nodiscard]] uint64_t first() const { return first_; }
  [[nodiscard]] uint64_t end() const { return end_; }

 private:
  std::vector<Work> ring_;
  uint64_t first_ = 1;
  uint64_t end_ = 1;
};

}  // namespace culprit
