#include "collector/ingest/upgrade.h"

#include <fnmatch.h>

namespace culprit {

void UpgradeApi(pb::Api& api) {
  const auto named = [&](const char* pattern) { return fnmatch(pattern, api.name().c_str(), 0) == 0; };
  const bool creates = api.op() == pb::OP_CREATE;
  if (named("*EnablePeerAccess")) api.set_peer_access(true);
  if (creates && named("*IpcOpenEventHandle")) api.set_imported(true);
  if (creates && (named("*LibraryLoad*") || (api.resource() == pb::RESOURCE_DEVICE_MEMORY && api.asynchronous()))) {
    api.set_outlives_context(true);
  }
  if (api.op() == pb::OP_SIGNAL && (named("*LaunchHostFunc") || named("*StreamAddCallback")))
    api.set_op(pb::OP_HOST_FUNCTION);
  if (api.op() != pb::OP_OTHER) return;
  // These have no arguments in the trace, so each may concern any graph, or any stream of its context.
  if (named("*GraphAdd*Node*")) api.set_op(pb::OP_ADD_NODE);
  if (named("*StreamUpdateCaptureDependencies")) api.set_op(pb::OP_REORDER);
  if (named("*GraphRemoveDependencies")) api.set_op(pb::OP_EDIT_GRAPH);
  if (named("*MemPrefetch*Async")) api.set_op(pb::OP_ENQUEUE);
  if (named("cudaExecutionCtxSynchronize") || named("cudaExecutionCtx*Event") || named("*Memcpy*Async"))
    api.set_op(pb::OP_UNKNOWN);
}

}  // namespace culprit
