#include "shim/record/idle_graphs.h"

#include <vector>

#include "shim/driver/driver.h"

namespace culprit::shim {
namespace {

// Whatever the driver does not tell counts as work.
GraphContent AskDriver(CUgraph root) {
  const OwnCalls own;
  GraphContent content = GraphContent::kNothing;
  for (std::vector graphs{root}; !graphs.empty();) {
    CUgraph graph = graphs.back();
    graphs.pop_back();
    size_t count = 0;
    if (driver.graph_nodes(graph, nullptr, &count) != CUDA_SUCCESS) return GraphContent::kWork;
    std::vector<CUgraphNode> nodes(count);
    if (count != 0 && driver.graph_nodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return GraphContent::kWork;
    for (CUgraphNode node : nodes) {
      CUgraphNodeType type{};
      if (driver.node_type(node, &type) != CUDA_SUCCESS) return GraphContent::kWork;
      if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD || type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
        content = GraphContent::kEvents;
      } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
        if (driver.child_graph(node, &graphs.emplace_back()) != CUDA_SUCCESS) return GraphContent::kWork;
      } else if (type != CU_GRAPH_NODE_TYPE_EMPTY) {
        return GraphContent::kWork;
      }
    }
  }
  return content;
}

}  // namespace

// No change to an executable can add a node or change a node's type.
void IdleGraphs::Note(const OpenCall& call) {
  const Arguments& arguments = call.arguments;
  const bool made = call.api->Creates(Resource::kGraphExec) && arguments.source != 0;
  const GraphContent content = made ? AskDriver(reinterpret_cast<CUgraph>(arguments.source)) : GraphContent::kWork;
  const std::lock_guard lock(mutex_);
  if (content == GraphContent::kWork) {
    executables_.erase(arguments.handle);  // a reset frees handles too
  } else {
    executables_[arguments.handle] = content;
  }
  any_ = !executables_.empty();
}

GraphContent IdleGraphs::ContentOf(uint64_t executable) {
  if (!any_) return GraphContent::kWork;
  const std::lock_guard lock(mutex_);
  const auto found = executables_.find(executable);
  return found != executables_.end() ? found->second : GraphContent::kWork;
}

}  // namespace culprit::shim
