// Reads the arguments of the calls that add or change a graph's node.
#pragma once

#include "shim/api/read_copies.h"
#include "shim/api/read_launches.h"

namespace culprit::shim {

inline void Instantiation(Arguments& out, bool /*returned*/, unsigned long long flags) {
  out.unknowable = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0;
}

template <typename Options>
void Instantiation(Arguments& out, bool returned, const Options* options) {
  if (options != nullptr) Instantiation(out, returned, options->flags);
}

// Only the driver's structs name the kernel by a handle that it can be asked about.
template <typename Node>
void KernelNode(Arguments& out, bool returned, const Node* node) {
  out.node = NodeKind::kKernel;
  if constexpr (requires { node->gridDimX; }) {
    if (returned || node == nullptr) return;
    Shape(out, returned, {node->gridDimX, node->gridDimY, node->gridDimZ},
          {node->blockDimX, node->blockDimY, node->blockDimZ}, node->sharedMemBytes);
    Assign(out.function, node->func);
    if constexpr (requires { node->kern; }) {
      if (node->func == nullptr) Assign(out.function, node->kern);
    }
    Assign(out.parameters, node->kernelParams);
    Assign(out.extra, node->extra);
  }
}

template <typename Attribute>
void KernelNodeAttribute(Arguments& out, bool /*returned*/, Attribute attribute) {
  out.node = NodeKind::kKernel;
  out.unknowable = static_cast<CUlaunchAttributeID>(attribute) == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
}

// A node's addresses are a piece, because `handle` is its graph.
inline void WithPiece(Arguments& out, NodeKind kind, const Arguments& work) {
  out.node = kind;
  out.direction = work.direction;
  out.StartList(ListKind::kPieces) = {work.handle, work.source, work.bytes, work.handle_span, work.source_span};
}

template <typename Copy>
void CopyNode(Arguments& out, bool returned, const Copy* copy) {
  if (returned) return;
  Arguments work;
  if constexpr (requires { copy->kind; }) {
    Copy3D(work, returned, copy);
  } else {
    DriverCopy(work, returned, copy);
  }
  WithPiece(out, NodeKind::kCopy, work);
}

inline void LinearCopyNode(Arguments& out, bool returned, const void* to, const void* from, uint64_t bytes,
                           cudaMemcpyKind kind) {
  if (returned) return;
  Arguments work{.handle = AsNumber(to), .source = AsNumber(from), .bytes = bytes};
  Kind(work, returned, kind);
  WithPiece(out, NodeKind::kCopy, work);
}

template <typename Memset>
void MemsetNode(Arguments& out, bool returned, const Memset* memset) {
  if (returned || memset == nullptr) return;
  Arguments work{.handle = AsNumber(memset->dst)};
  Pitched(work, returned, memset->width * memset->elementSize, memset->height, memset->pitch, 0);
  WithPiece(out, NodeKind::kMemset, work);
}

template <typename Allocation>
void AllocNode(Arguments& out, bool returned, const Allocation* allocation) {
  out.node = NodeKind::kAlloc;
  if (returned) WithPiece(out, NodeKind::kAlloc, {.handle = AsNumber(allocation->dptr), .bytes = allocation->bytesize});
}

template <typename Address>
void FreeNode(Arguments& out, bool returned, Address address) {
  if (!returned) WithPiece(out, NodeKind::kFree, {.handle = AsNumber(address)});
}

template <typename Child>
void ChildNode(Arguments& out, const Child& child) {
  out.node = NodeKind::kChild;
  Assign(out.source, child.graph);
  constexpr int kMove = 1;  // CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE, from CUDA 12.9 on
  if constexpr (requires { child.ownership; }) out.moved = static_cast<int>(child.ownership) == kMove;
}

template <typename Conditional>
void ConditionalNode(Arguments& out, bool returned, const Conditional& conditional) {
  out.node = NodeKind::kConditional;
  if (!returned || conditional.phGraph_out == nullptr) return;
  std::vector<uint64_t>& bodies = out.StartList(ListKind::kBodies);
  for (auto* body : std::span(conditional.phGraph_out, conditional.size)) bodies.push_back(AsNumber(body));
}

// The runtime's and the driver's kinds of node have the same numbers and members.
template <typename Node>
void AnyNode(Arguments& out, bool returned, const Node* node) {
  if (node == nullptr) return;
  switch (static_cast<int>(node->type)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return KernelNode(out, returned, &node->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return CopyNode(out, returned, &node->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return MemsetNode(out, returned, &node->memset);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return ChildNode(out, node->graph);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return AllocNode(out, returned, &node->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return FreeNode(out, returned, node->free.dptr);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return ConditionalNode(out, returned, node->conditional);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      out.node = NodeKind::kEventRecord;
      return Assign(out.event, node->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      out.node = NodeKind::kEventWait;
      return Assign(out.event, node->eventWait.event);
    case CU_GRAPH_NODE_TYPE_HOST:
      return Assign(out.node, NodeKind::kHost);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return Assign(out.node, NodeKind::kEmpty);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
      return Assign(out.node, NodeKind::kSignal);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      out.signals = true;
      [[fallthrough]];
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return Assign(out.node, NodeKind::kWaitSignal);
    default:
      return Assign(out.node, NodeKind::kUnknown);
  }
}

}  // namespace culprit::shim
