#include "collector/launch/children.h"

#include "collector/debug_log/debug_log.h"
#include "collector/follow/untraced.h"
#include "collector/report/text.h"
#include "shim/protocol/layout.h"

namespace culprit {

void Children::MarkMissing(pid_t pid, const std::string& reason) {
  DebugLog(Format("process {} is not in the trace: {}", pid, reason));
  if (!MarkUntraced(trace_, static_cast<uint32_t>(pid), reason)) {
    unmarked_.push_back({Caveat::Type::kUntracedProcess, Format("process {}", pid), reason});
  }
}

void Children::ReceiveAnnouncements() {
  for (const Announced& announced : announcements_.Receive()) {
    NoteKnown(announced.pid);
    std::error_code ignored;
    if (announced.error != 0) {
      MarkMissing(announced.pid,
                  Format("it could not write to {} ({})", announced.folder.string(), SystemError(announced.error)));
    } else if (!fs::exists(trace_ / announced.folder.filename(), ignored)) {
      announcements_.Forget(announced.folder);
      MarkMissing(announced.pid, Format("it wrote to {}", announced.folder.string()));
    }
  }
}

void Children::Watch() {
  constexpr uint64_t kLookIntervalNs = 250'000'000;
  ReceiveAnnouncements();
  const uint64_t now = protocol::ClockNs();
  if (now < looked_ns_ + kLookIntervalNs) return;
  looked_ns_ = now;
  for (const pid_t pid : descendants_.Look()) {
    if (IsKnown(pid) || !UsesGpuUntraced(pid)) continue;
    // A program that overwrites its environment, for a title in ps, has announced itself before it made a context.
    ReceiveAnnouncements();
    if (IsKnown(pid)) continue;
    NoteKnown(pid);
    MarkMissing(pid, Format("{} was started without culprit's variables, as by env -i, sudo or tox; pass LD_PRELOAD, "
                            "{} and CULPRIT_* on to it",
                            ProcessName(pid), protocol::kInjectionVariable));
  }
}

}  // namespace culprit
