#include "collector/state/work.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "collector/report/invariant.h"

namespace culprit {
namespace {

// Tickets come nearly in order; a larger gap is lost or damaged records.
constexpr uint64_t kMaxGap = 4096;

Nature NatureOfNode(const pb::Call& node) {
  switch (node.node()) {
    case pb::NODE_KIND_KERNEL:
      return Nature::kKernel;
    case pb::NODE_KIND_COPY:
    case pb::NODE_KIND_MEMSET:
      return Nature::kTransfer;
    case pb::NODE_KIND_HOST:
    case pb::NODE_KIND_EVENT_WAIT:
    case pb::NODE_KIND_WAIT_SIGNAL:
      return Nature::kHold;
    case pb::NODE_KIND_UNKNOWN:
      return node.kernel() != 0 ? Nature::kKernel : Nature::kUnknown;
    default:
      return Nature::kInert;
  }
}

Nature NatureOf(const Call& call) {
  if (call.traits().transfer) return call.IsEmptyWork() ? Nature::kInert : Nature::kTransfer;
  switch (call.op()) {
    case pb::OP_LAUNCH:
      return Nature::kKernel;
    case pb::OP_GRAPH_LAUNCH:
      return Nature::kReplay;
    case pb::OP_HOST_FUNCTION:
    case pb::OP_WAIT_SIGNAL:
      return Nature::kHold;
    case pb::OP_ADD_NODE:
    case pb::OP_EDIT_GRAPH:
      return NatureOfNode(call.fields);
    case pb::OP_UNKNOWN:
      return Nature::kUnknown;
    default:
      return Nature::kInert;
  }
}

}  // namespace

void Work::Describe(const Call& from) {
  const pb::Call& fields = from.fields;
  call = from;
  kernel = fields.kernel();
  result = fields.result();
  returned = from.returned;
  by_word = fields.by_word();
  programmatic = fields.programmatic();
  clustered = fields.clustered();
  missing_bytes = static_cast<uint16_t>(fields.parameter_bytes() -
                                        std::min<uint64_t>(fields.packed_bytes(), fields.parameter_bytes()));
  shape = {};
  std::copy_n(fields.shape().begin(), std::min<size_t>(fields.shape().size(), shape.size()), shape.begin());
  arguments.assign(fields.arguments().begin(), fields.arguments().end());
  nature = NatureOf(from);
  extents.clear();
  if (nature == Nature::kTransfer && (from.traits().transfer || !fields.pieces().empty())) {
    ForEachExtent(fields, [&](const Extent& extent) { extents.push_back(extent); });
  }
}

double Work::Covered(uint64_t element, bool one_block) const {
  return std::accumulate(shape.begin() + (one_block ? 3 : 0), shape.begin() + 6, static_cast<double>(element),
                         std::multiplies());
}

Work* WorkQueue::Claim(uint64_t ticket) {
  if (ticket < end_ || ticket == UINT64_MAX) return Find(ticket);
  if (ticket - end_ > kMaxGap) StartAt(ticket);
  for (; end_ <= ticket; ++end_) {
    if (end_ - first_ == ring_.size()) {
      std::vector<Work> larger(std::max<size_t>(2 * ring_.size(), 2));
      for (uint64_t moved = first_; moved < end_; ++moved)
        larger[moved & (larger.size() - 1)] = std::move(*Find(moved));
      ring_ = std::move(larger);
    }
    Work& work = ring_[end_ & (ring_.size() - 1)];
    work.call.api = nullptr;
    work.ticket = end_;
    work.fence = work.ordinal = 0;
    work.returned = work.pageable_source = work.by_word = work.programmatic = false;
    work.graph = nullptr;
  }
  Invariant(end_ - first_ <= ring_.size());
  return Find(ticket);
}

void WorkQueue::DropThrough(uint64_t ticket) { first_ = std::max(first_, std::min(ticket, end_ - 1) + 1); }

}  // namespace culprit
